"""Bad cells, gathered into one error that says where each is."""

from collections.abc import Callable

from truthserum.errors import Detail, InputError, LimitError
from truthserum.parsing import AmbiguousCellError, CellError, CellLimitError, shown

_MOST_DETAILS = 20


class BadCells:
    """Raises as soon as it holds enough, so that a table that is wrong throughout is refused quickly."""

    def __init__(self, place: Callable[[int], str] | None = None) -> None:
        """`place` names a row of a file. Without it, rows come from JSON, where no flag applies."""
        self._place = place
        self._details: list[Detail] = []
        self._error = InputError

    def add(self, row: int | None, column: str | None, message: str) -> None:
        self._details.append(Detail(row=row, column=column, message=message))
        if len(self._details) == _MOST_DETAILS:
            self.check()

    def bad_cell(self, row: int, column: str, cell: object, error: CellError, fix: str = "") -> None:
        if isinstance(error, CellLimitError):
            self._error = LimitError
        if isinstance(error, AmbiguousCellError) and self._place is not None:
            fix = f"pass {error.flag}"
        place = f"Row {row}" if self._place is None else self._place(row)
        self.add(row, column, f"{place}, column {shown(column)}: {shown(cell)} {error}{fix and '; '}{fix}.")

    def check(self) -> None:
        if self._details:
            details = sorted(self._details, key=lambda detail: detail.row or 0)
            raise self._error(details[0].message, details)
