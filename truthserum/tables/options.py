"""What a user can say about a file."""

from dataclasses import dataclass
from typing import Literal, get_args

from truthserum.parsing import DateOrder, Mark, Notation

Format = Literal["csv", "parquet", "xlsx", "jsonl", "arff"]
FORMATS: tuple[Format, ...] = get_args(Format)

OLD_WORKBOOK_START = b"\xd0\xcf\x11\xe0"
NEW_WORKBOOK_START = b"PK\x03\x04"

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

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal, self.date_order, groups_thousands=self.decimal is not None)
