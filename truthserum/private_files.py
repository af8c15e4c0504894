"""Modes for files that hold people's data, which other users of the machine must not read."""

import os
import stat
from pathlib import Path
from typing import IO, Any


def folder_mode(parent: Path) -> int:
    """Private, unless `parent` has the set-group-ID bit, by which a folder is shared with its group."""
    return 0o770 if parent.stat().st_mode & stat.S_ISGID else 0o700


def open_private(path: Path, mode: str) -> IO[Any]:
    """As `open`. A new file can be read by those whom `folder_mode` admits, from its first moment."""
    permissions = folder_mode(path.parent) & 0o666
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, permissions))
