"""What one cell means. A cell from a file and a value from JSON go through the same functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

Cells = NDArray[Any]
"""One column: an array of numbers (NaN is blank), of strings ("" is blank) or of objects (None is blank)."""

Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Notation:
    """How a file writes the cells that can be read in two ways, such as 1,234 and 01/02/2024."""

    decimal: Mark | None = None
    date_order: DateOrder | None = None
    groups_thousands: bool = False  # whether the other mark is known to stand between thousands
    date_pattern: str | None = None  # for `strptime`, where the file declares one for a column
    # Whether a cell with two readings came before anything showed which is meant, in a file that is streamed.
    assumed_decimal: bool = False
    assumed_date_order: bool = False


class CellError(ValueError):
    """A cell that cannot be read. The message goes on from the cell: "is not a number"."""


class CellLimitError(CellError):
    """A cell past a stated limit."""


class AmbiguousCellError(CellError):
    """A cell that can be read in two ways. `flag` settles it in a file."""

    def __init__(self, message: str, flag: str) -> None:
        super().__init__(message)
        self.flag = flag


def shown(cell: object) -> str:
    """A cell as a message quotes it: short, and with control characters spelt out.

    A long one loses its middle, since the names of voters, columns and files often differ only at the end.
    """
    if isinstance(cell, list | dict):
        return "a list" if isinstance(cell, list) else "an object"
    if isinstance(cell, int) and cell.bit_length() > 256:
        return "a huge integer"
    text = repr(str(cell)) if isinstance(cell, str | Path) else str(cell)
    return text if len(text) <= 120 else f"{text[:40]}...{text[-77:]}"


def listed(cells: Sequence[object], most: int = 10) -> str:
    """The first few, as a message quotes them."""
    first = ", ".join(map(shown, cells[:most]))
    return f"{first} and {len(cells) - most:,} more" if len(cells) > most else first


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
