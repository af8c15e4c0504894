"""From a path to bytes, and from bytes to text."""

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
from truthserum.limits import MAX_EMPTY_LINES, MAX_LINE_CHARACTERS, MAX_UNPACKED_BYTES

STANDARD_STREAM = "-"
_SAMPLE_BYTES = 8_000_000
# With a second code page on the list, chardet mistakes one for the other in a table with few accents.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_GZIP_START = b"\x1f\x8b"


@dataclass
class TableSource:
    """An open file, what messages call it, and what its reader skipped or assumed."""

    name: str
    stream: "io.BufferedReader[Any]"
    gzipped: bool = False
    notices: list[str] = field(default_factory=list)

    def start(self) -> bytes:
        """The first few megabytes, which stay unread."""
        return self.stream.peek()

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Parquet and xlsx keep their index at the end, which a pipe cannot go back from."""
        if self.stream.seekable() and not self.gzipped:
            # Under the large buffer, which every jump would fill again.
            self.stream.raw.seek(0)
            yield self.stream.raw
            return
        with tempfile.TemporaryFile() as copy:
            while self.gzipped and (chunk := self.stream.read(_SAMPLE_BYTES)):
                if copy.tell() + len(chunk) > MAX_UNPACKED_BYTES:
                    raise LimitError(
                        f"{self.name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit for a gzipped "
                        "file of this format: unpack it first."
                    )
                copy.write(chunk)
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def lines(self, encoding: str | None, *, longest: int | None = None) -> Iterator[str]:
        """The text, line by line, with its line ends."""
        # Bad bytes come through as surrogates, so that the message can name their line.
        text = io.TextIOWrapper(self.stream, encoding or self._encoding(), "surrogateescape", newline="")
        longest = longest or MAX_LINE_CHARACTERS
        number = empty = 0
        try:
            while line := text.readline(longest + 1):
                if len(line) > longest:
                    raise LimitError(
                        f"Line {number + 1} of {self.name} is longer than the limit of "
                        f"{longest:,} characters."
                    )
                if not line.isascii():
                    line.encode()
                if number == 0 and "\0" in line:
                    raise UnicodeError
                number += 1
                if line.isspace() and (empty := empty + 1) > MAX_EMPTY_LINES + 2 * (number - empty):
                    raise LimitError(
                        f"There are over {MAX_EMPTY_LINES:,} empty lines in {self.name}, the limit."
                    )
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"Line {number + 1} of {self.name} is not {text.encoding} text: "
                "pass --encoding, such as cp1252 or utf-16-le, or --format if it is Parquet or xlsx. "
                "Unpack a zip archive first."
            ) from error
        finally:
            text.close()

    def _encoding(self) -> str:
        import chardet

        # chardet names none for what it takes to be no text, such as a header that starts with BM.
        found = chardet.detect(
            self.start(), max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
        if found == "cp1252":
            self.notices.append(f"Read {self.name} as cp1252 text; --encoding names another.")
        return "utf-8" if found in (None, "ascii") else str(found)


def name_of(path: Path | str) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


@contextmanager
def open_source(path: Path | str) -> Iterator[TableSource]:
    """`-` is standard input. What is gzipped is unpacked."""
    with ExitStack() as stack:
        name, piped = name_of(path), str(path) == STANDARD_STREAM
        file: Any = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
        stream = stack.enter_context(io.BufferedReader(file, _SAMPLE_BYTES))
        if gzipped := stream.peek().startswith(_GZIP_START):
            unpacked: Any = stack.enter_context(gzip.open(stream))
            stream = stack.enter_context(io.BufferedReader(unpacked, _SAMPLE_BYTES))
        try:
            yield TableSource(name, stream, gzipped)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"The gzip data in {name} is cut off or damaged: {error}.") from error
