"""From a path to bytes, and from bytes to lines of text."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_LINE_CHARACTERS

STANDARD_STREAM = "-"
_SAMPLE_BYTES = 8_000_000
# With a second code page on the list, chardet mistakes one for the other in a table with few accents.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_GZIP_START = b"\x1f\x8b"


@dataclass
class Source:
    """An open file, what messages call it, and what its reader skipped or assumed."""

    name: str
    stream: IO[bytes]
    notices: list[str] = field(default_factory=list)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Parquet and xlsx keep their index at the end, which a pipe cannot go back from."""
        if self.stream.seekable():
            yield self.stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def lines(self, encoding: str | None) -> Iterator[str]:
        """The text, line by line, with its line ends."""
        sample = self.stream.read(_SAMPLE_BYTES)
        encoding = encoding or self._encoding_of(sample)
        # Bad bytes come through as surrogates, so that the message can name their line.
        text = io.TextIOWrapper(_replayed(sample, self.stream), encoding, "surrogateescape", newline="")
        number = 0
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise LimitError(
                        f"Line {number + 1} of {self.name} is longer than the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters."
                    )
                if not line.isascii():
                    line.encode()
                if number == 0 and "\0" in line:
                    raise UnicodeError
                number += 1
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"Line {number + 1} of {self.name} is not {encoding} text: "
                "pass --encoding, such as cp1252 or utf-16-le, or --format if it is Parquet or xlsx. "
                "Unpack a zip archive first, and save an older workbook as xlsx."
            ) from error

    def _encoding_of(self, sample: bytes) -> str:
        import chardet

        found = chardet.detect(
            sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )
        # chardet names none for a header such as "BMI,age", which starts as a picture does.
        encoding = found["encoding"] or "utf-8"
        if encoding != "ascii" and not encoding.startswith("utf"):
            self.notices.append(f"Read {self.name} as {encoding} text; --encoding names another.")
        return "utf-8" if encoding == "ascii" else encoding


def name_of(path: Path | str) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


@contextmanager
def open_source(path: Path | str) -> Iterator[Source]:
    """`-` is standard input. What is gzipped is unpacked."""
    with ExitStack() as stack:
        name, piped = name_of(path), str(path) == STANDARD_STREAM
        stream: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
        start = stream.read(len(_GZIP_START))
        if stream.seekable():
            stream.seek(-len(start), io.SEEK_CUR)
        else:
            stream = _replayed(start, stream)
        if start == _GZIP_START:
            stream = _replayed(b"", stack.enter_context(gzip.open(stream)))
        try:
            yield Source(name, stream)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"The gzip data in {name} is cut off or damaged: {error}.") from error


class _Replay(io.RawIOBase):
    """Bytes that were already read from a stream, and then the rest of it."""

    def __init__(self, start: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _replayed(start: bytes, rest: IO[bytes] | gzip.GzipFile) -> IO[bytes]:
    return io.BufferedReader(_Replay(start, rest))
