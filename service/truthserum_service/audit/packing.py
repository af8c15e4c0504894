"""A record's body: one Zstandard frame, whose dictionary is a template that holds what records repeat."""

import sys
import threading
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

import orjson

from truthserum.decisions.json_rows import json_rows
from truthserum.decisions.record import Answers

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ID_FIELD = len(b'{"id":"00000000-0000-0000-0000-000000000000"')

_SHORT_BYTES = 1024
"""A record that outgrows its template by less is mostly binary, which entropy coding hardly shortens."""

_WITHOUT_ENTROPY_CODING = -1
_FASTEST_WITH_ENTROPY_CODING = 1


def join_record(row: Mapping[str, Any], reply: bytes, extras: object, evidence: bytes) -> bytes:
    """The reply's first field is its id, which has a column of its own."""
    more = b"" if extras is None else orjson.dumps(extras)
    return b"\n".join([orjson.dumps(row), reply[_ID_FIELD:], more, evidence])


def split_record(id: str, text: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    """The input, reply, extras and evidence."""
    row, reply, extras, evidence = text.split(b"\n", 3)
    return row, b'{"id":"%b"%b' % (id.encode(), reply), extras, evidence


class Packer:
    """For the records of one template. Several threads may use it."""

    def __init__(self, template: str) -> None:
        self.template = template
        self.key = int.from_bytes(sha256(template.encode()).digest()[:8], signed=True)
        self._dictionary = zstd.ZstdDict(template.encode(), is_raw=True)
        self._longest_short = len(template) + _SHORT_BYTES
        self._of_thread = threading.local()

    @classmethod
    def for_records_like(cls, row: Mapping[str, Any], answers: Answers) -> "Packer":
        """A template is never erased, so the one row that was answered must be made up."""
        (reply,), (evidence,) = json_rows(answers.replies), answers.evidence
        names, _, _ = evidence.partition(b"\n")
        return cls(join_record(row, reply, None, names + b"\n").decode())

    def pack(self, texts: Iterable[bytes]) -> list[bytes]:
        """Each alone, so that each can be erased."""
        if (compressors := getattr(self._of_thread, "compressors", None)) is None:
            compressors = self._of_thread.compressors = [
                zstd.ZstdCompressor(level, zstd_dict=self._dictionary.as_digested_dict)
                for level in (_WITHOUT_ENTROPY_CODING, _FASTEST_WITH_ENTROPY_CODING)
            ]
        (short, long), whole = compressors, zstd.ZstdCompressor.FLUSH_FRAME
        return [(short if len(text) <= self._longest_short else long).compress(text, whole) for text in texts]

    def unpack(self, body: bytes) -> bytes:
        return zstd.decompress(body, zstd_dict=self._dictionary)
