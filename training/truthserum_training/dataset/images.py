"""Telling a column of image paths from one of other names."""

from contextlib import suppress
from pathlib import Path

from truthserum.parsing.images import SUFFIXES, as_path
from truthserum.parsing.words import BLANKS
from truthserum_training.dataset.values import Values

_SAMPLE = 50
_MOSTLY = 0.8


def holds_images(values: Values) -> bool:
    """Whether most cells end as an image's name does, and some name a file that is there."""
    cells = [str(cell).strip() for cell in values.distinct[:_SAMPLE] if cell is not None]
    filled = [cell for cell in cells if cell.lower() not in BLANKS]
    named = [as_path(cell, values.table.folder) for cell in filled if cell.lower().endswith(SUFFIXES)]
    with suppress(OSError):
        return len(named) >= _MOSTLY * len(filled) and any(isinstance(p, Path) and p.is_file() for p in named)
    return False
