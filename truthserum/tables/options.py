"""What a user can say about a file."""

from dataclasses import dataclass
from typing import Literal, get_args

from truthserum.cells import DateOrder, Mark

Format = Literal["csv", "parquet", "xlsx", "jsonl", "arff"]
FORMATS: tuple[Format, ...] = get_args(Format)

NO_DELIMITER = "\x1f"
"""The delimiter of a file of one column: a character that no text holds."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What is None is worked out from the file."""

    format: Format | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None  # empty where quotes are ordinary characters
    header_line: int | None = None  # counted from 1; 0 for no header
    sheet: str | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] = ()  # more cells to read as blank
