"""Request bodies that come with a Content-Encoding."""

import zlib

from truthserum_service.errors import MalformedError, UnsupportedEncodingError

_READ = (b"gzip", b"x-gzip", b"deflate")
_NOT_READ = (b"br", b"zstd", b"compress")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Unpacker:
    """Unpacks one body, a piece at a time."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    def unpack(self, piece: bytes, *, room: int, last: bool) -> bytes:
        """Stops one byte past `room`, so that a small body cannot fill the memory."""
        try:
            unpacked = self._stream.decompress(piece, room + 1)
        except zlib.error as error:
            raise MalformedError(
                "The body is not the gzip or deflate that Content-Encoding names."
            ) from error
        if self._stream.unused_data or (last and not self._stream.eof and len(unpacked) <= room):
            raise MalformedError("The compressed body is cut off, or has bytes after its end.")
        return unpacked


def unpacker_for(content_encoding: bytes) -> Unpacker | None:
    """A word that names no compression is passed over, since some clients put a character set there."""
    encoding = content_encoding.lower()
    if encoding in _NOT_READ:
        raise UnsupportedEncodingError("A body may be compressed with gzip or deflate, and in no other way.")
    return Unpacker() if encoding in _READ else None
