"""A record's body: its input, decision and grounds as three lines of JSON, in one Zstandard frame.

Most of a record is names that the next one repeats. They make up a dictionary, which is not stored, since it
follows from the source. Stored bodies cannot be read with any other, so nothing here may ever change.
"""

import sys
import threading
from collections.abc import Sequence

import orjson

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_COMMON = (
    b'{"id":"","ref":null,"label":"","confidence":0.9,"decided_by":"verdict","overturned":false,'
    b'"overturned_by":[],"verdict":{"label":"","probabilities":{"":0.0}},"majority":{"label":"","tie":false},'
    b'"surprisingly_popular":{"label":"","proposed":"","prior":{"":0.0},"posterior":{"":0.0},"surprise":0.0},'
    b'"dmts":{"label":"","proposed":"","p_majority_wrong":0.0},"ucm":{"label":"","proposed":"","scores":{'
    b'"warnings":[],"referred":false,"reasons":null}\n'
    b'VOTERS,"votes":[,"probabilities":[[0.0,1.0],[1.0,0.0]],"beliefs":[0.9,"guards":{'
    b'"surprisingly_popular":{"largest_margin":-1.0,"smallest_strength":0.0},"dmts":{"largest_margin":-1.0,'
    b'"smallest_strength":0.0},"ucm":{"largest_margin":-1.0,"smallest_strength":0.0}},"margins":[0.0,0.0,0.0],'
    b'"strengths":[0.0,0.0,0.0],"account":{"against":"","voters":[0.0],"rules":{"surprisingly_popular":0.0,'
    b'"dmts":0.0,"ucm":0.0},"bias":0.0,"costs":0.0},"neighbour_distances":[,"neighbour_labels":['
)


class Packer:
    """For the records of one source. Several threads may use it."""

    def __init__(self, columns: Sequence[str], classes: Sequence[str], voters: Sequence[str]) -> None:
        row, shares = (orjson.dumps(dict.fromkeys(names, 0.0)) for names in (columns, classes))
        common = _COMMON.replace(b"VOTERS", orjson.dumps({"voters": voters})[:-1])
        self._dictionary = zstd.ZstdDict(row + shares + common, is_raw=True)
        self._of_thread = threading.local()

    def pack(self, text: bytes) -> bytes:
        if (compressor := getattr(self._of_thread, "compressor", None)) is None:
            compressor = zstd.ZstdCompressor(level=1, zstd_dict=self._dictionary.as_digested_dict)
            self._of_thread.compressor = compressor
        return compressor.compress(text, zstd.ZstdCompressor.FLUSH_FRAME)

    def unpack(self, body: bytes) -> bytes:
        return zstd.decompress(body, zstd_dict=self._dictionary)
