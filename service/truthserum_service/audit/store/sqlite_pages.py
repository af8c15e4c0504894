"""Clearing the copies of deleted rows that SQLite's `secure_delete` leaves in a database file.

When SQLite moves rows between pages, their old bytes may stay in a page's unallocated region, which it never
reads: https://sqlite.org/fileformat2.html#b_tree_pages. VACUUM would clear those too, but it stops every
writer until it has copied the whole file, and it cannot run on a full disk.
"""

import os
from collections.abc import Iterable

from sqlalchemy import Connection

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""Of a b-tree page, by its first byte."""

_MOST_PAGES = 2 << 24
"""Other pages start with a page number, whose first byte is 0 or 1 in a file with fewer pages than this."""


class Pages:
    """The pages of an open database file."""

    def __init__(self, descriptor: int, connection: Connection) -> None:
        self._descriptor = descriptor
        self._size, self._count, auto_vacuum = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_size", "page_count", "auto_vacuum")
        )
        self.recognisable = self._count < _MOST_PAGES // 2 and not auto_vacuum
        """Whether only b-tree pages look like one, even if the file doubles meanwhile."""

    def with_leftovers(self) -> list[int]:
        """This takes no lock, since `clear` reads each page again."""
        return [page for page in range(1, self._count) if self._unallocated(page)[1].strip(b"\0")]

    def clear(self, pages: Iterable[int]) -> None:
        """Only while no other connection can write or checkpoint."""
        for page in pages:
            offset, content = self._unallocated(page)
            os.pwrite(self._descriptor, bytes(len(content)), offset)
        os.fsync(self._descriptor)

    def _unallocated(self, page: int) -> tuple[int, bytes]:
        """What lies between a page's cell pointers and its cells, and where that starts in the file."""
        content = os.pread(self._descriptor, self._size, page * self._size)
        if not content or (header := _HEADER_BYTES.get(content[0])) is None:
            return 0, b""
        start, end = header + 2 * int.from_bytes(content[3:5]), int.from_bytes(content[5:7]) or 2**16
        return page * self._size + start, content[start:end]
