"""The files of a SQLite store, and the locks by which truthserum's processes share them."""

import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from truthserum.private_files import open_private
from truthserum_service.errors import StoreError

_POLL_SECONDS = 0.001
_RESERVE_BYTES = 16 * 2**20
_PRIVATE = 0o600


def make_private(store: Path) -> None:
    """Create the store for its owner alone, or close one that every user may read. A group's rights stay.

    SQLite gives new side files the mode of the database.
    """
    store = store.resolve()
    # Whatever prevents this, SQLite names as it opens the store.
    with suppress(OSError):
        store.touch(_PRIVATE, exist_ok=False)
    for file in (store, Path(f"{store}-wal"), Path(f"{store}-shm")):
        with suppress(OSError):
            if file.is_file() and file.stat().st_mode & stat.S_IRWXO:
                file.chmod(_PRIVATE)


class StoreFiles:
    """The files that this process's connections have open.

    SQLite goes on writing to a file that has been removed, and reports success. Every user of these files
    shares a lock on `-lock`, and the one whose turn it is to write locks `-wal`.
    """

    def __init__(self, path: str) -> None:
        self._path, self._lock_name = path, f"{path}-lock"
        self._database: int | None = None
        self._lock = os.open(self._lock_name, os.O_RDONLY | os.O_CREAT, _PRIVATE)
        # As SQLite does for its own side files, so that a command run by root does not lock the server out.
        with suppress(OSError):
            database = Path(path).stat()
            os.fchmod(self._lock, stat.S_IMODE(database.st_mode))
            os.fchown(self._lock, database.st_uid, database.st_gid)
        try:
            self._wal = os.open(f"{path}-wal", os.O_RDONLY)
        except OSError:
            os.close(self._lock)
            raise
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        self._inodes = {
            path: _inode(path),
            f"{path}-wal": _inode(self._wal),
            f"{path}-shm": _inode(f"{path}-shm"),
            self._lock_name: _inode(self._lock),
        }
        self._gone: str | None = None

    def gone(self) -> bool:
        """Once a file has been missed, it stays so."""
        moved = (name for name, inode in self._inodes.items() if _inode(name) != inode)
        self._gone = self._gone or next(moved, None)
        return self._gone is not None

    def error(self) -> StoreError:
        return StoreError(
            f"The audit store failed: {self._gone} was removed or replaced while in use. "
            "The store is opened again once every process has closed it."
        )

    def check(self) -> None:
        if self.gone():
            raise self.error()

    @contextmanager
    def turn_to_write(self, seconds: float) -> Iterator[None]:
        """Held over a commit and the checkpoint that may follow it.

        SQLite's own lock does not cover the checkpoint. Before 3.51.3, a write from another connection at
        that instant can lose a transaction: https://sqlite.org/wal.html#walresetbug
        """
        deadline = time.monotonic() + seconds
        while not _locked(self._wal):
            if time.monotonic() > deadline:
                raise StoreError("The audit store is busy: another process is writing to it.")
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            fcntl.flock(self._wal, fcntl.LOCK_UN)

    def leave(self) -> bool:
        """Say that this process has closed its connections, and learn whether all the others have."""
        # Whoever opens the store next must lock a new file, or it would count among those waited for.
        if _inode(self._lock_name) == self._inodes[self._lock_name]:
            Path(self._lock_name).unlink(missing_ok=True)
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        return _locked(self._lock)

    def database_descriptor(self) -> int:
        """It stays open as long as the connections do, since closing it drops SQLite's locks on the file."""
        if self._database is None:
            self._database = os.open(self._path, os.O_RDWR)
        return self._database

    def close(self) -> None:
        if self._database is not None:
            os.close(self._database)
        os.close(self._wal)
        os.close(self._lock)


class Reserve:
    """A file that only takes up space, so that there is some to purge with when the disk is full."""

    def __init__(self, store: Path) -> None:
        self._path = store.with_name(f".{store.name}.reserve")

    def make(self) -> None:
        with suppress(OSError), open_private(self._path, "xb") as file:
            # Random, since a file system may compress zeros to nothing.
            file.write(os.urandom(min(_RESERVE_BYTES, self._free_bytes() // 2)))

    @contextmanager
    def lent(self) -> Iterator[None]:
        if not self._path.exists() or self._free_bytes() >= _RESERVE_BYTES:
            yield
            return
        self._path.unlink(missing_ok=True)
        try:
            yield
        finally:
            self.make()

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._path.parent).free


def _inode(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
