"""Request bodies that come with a Content-Encoding."""

import zlib

from truthserum_service.errors import MalformedError, UnsupportedEncodingError

_READ = (b"gzip", b"x-gzip", b"deflate")
_NOT_READ = (b"br", b"zstd", b"compress")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MOST_MEMBERS = 10_000
"""gzip may come as several members, as bgzip writes it. Each costs time, even if it is empty."""


class Unpacker:
    """Unpacks one body, a piece at a time."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._members = 1

    def unpack(self, piece: bytes, *, room: int, last: bool) -> bytes:
        """Stops one byte past `room`, so that a small body cannot fill the memory."""
        unpacked = bytearray()
        while piece and len(unpacked) <= room:
            if self._stream.eof:
                self._start_member()
            try:
                unpacked += self._stream.decompress(piece, room + 1 - len(unpacked))
            except zlib.error as error:
                raise MalformedError(
                    "The body is not the gzip or deflate that Content-Encoding names."
                ) from error
            piece = self._stream.unused_data
        if last and not self._stream.eof and len(unpacked) <= room:
            raise MalformedError("The compressed body is cut off, or has bytes after its end.")
        return bytes(unpacked)

    def _start_member(self) -> None:
        self._members += 1
        if self._members > _MOST_MEMBERS:
            raise MalformedError(
                f"The compressed body has over {_MOST_MEMBERS:,} members: compress it whole."
            )
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)


def unpacker_for(content_encoding: bytes) -> Unpacker | None:
    """A word that names no compression is passed over, since some clients put a character set there."""
    encoding = content_encoding.lower()
    if encoding in _NOT_READ:
        raise UnsupportedEncodingError("A body may be compressed with gzip or deflate, and in no other way.")
    return Unpacker() if encoding in _READ else None
