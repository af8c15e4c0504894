"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.parsing import AmbiguousCellError, CellError, Mark
from truthserum.parsing.words import PLACEHOLDERS, text_of

LARGEST = float(np.finfo(np.float32).max)

_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"\d*,\d+(e[+-]?\d+)?", re.ASCII)
_TWO_READINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
# Groups of two are the Indian way: 12,34,567.
_GROUPED = re.compile(
    r"([1-9]\d{0,2}(?:(?:,\d\d)+,\d{3}|([., '])\d{3}(?:\2\d{3})*))(?:(?!\2)[.,](\d+))?", re.ASCII
)
_SIGNS = "$\u00a3\u00a5\u0e3f\u20a0-\u20c0"
_CURRENCY = re.compile(rf"[a-z]{{0,2}}[{_SIGNS}]")
_CURRENCY_FIRST = re.compile(rf"[-+(]?{_CURRENCY.pattern}")
_WITH_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY.pattern})? ?[-+(]?\.?\d[\d.,' ]*?\)? ?([^\d\s.,()'+-][^\d\s)]{{0,7}})?\)?"
)
_NOT_PLAIN = re.compile(r"[^0-9eE.+-]")
_BARE = re.compile(rf"^-?[{_SIGNS}]? ?[1-9]\d\d? ?[{_SIGNS}]?$", re.MULTILINE)
_MARKS: tuple[Mark, Mark] = (".", ",")
# By decimal mark, the numbers that no other mark can explain.
_SHOWS = {
    mark: re.compile(
        rf"^[^\w\n.,]*(?:(?:[\d{other} ']*[{other} ']\d{{3}}|0|\d{{4,}})[{mark}]\d+"
        rf"|\d+[{mark}](?:\d\d?|\d{{4,}})"
        rf"|[1-9]\d{{0,2}}(?:[{other}]\d{{3}}){{2,}})(?:[eE][+-]?\d+)?[^\d\n.,]{{0,9}}$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}


class Percent(float):
    """A fraction that a workbook shows as a percentage. Its text is what a CSV file would hold: 55%."""

    @classmethod
    def of_points(cls, points: float) -> "Percent":
        return cls(Decimal(repr(points)).scaleb(-2))

    @property
    def points(self) -> float:
        # By way of decimals, since 0.55 * 100 is 55.00000000000001.
        return float(Decimal(repr(self)).scaleb(2))

    def __str__(self) -> str:
        return f"{self.points:.15g}%"


def read_number(
    cell: object, decimal: Mark | None = None, thousands: Mark | None = None, unit: str | None = None
) -> float:
    """The cell's value, or NaN if it is missing. The marks settle only what can be read in two ways."""
    if isinstance(cell, Percent) and unit == "%":
        number = cell.points
    elif isinstance(cell, int | float | Decimal | np.number) and not isinstance(cell, bool):
        number = math.inf if isinstance(cell, int) and cell.bit_length() > 256 else float(cell)
    else:
        number = _from_text(cell, decimal, thousands, unit)
    if math.isinf(number):
        raise CellError("is not a finite number")
    if abs(number) > LARGEST:
        raise CellError(f"is beyond the largest number, {LARGEST:.1e}")
    return number


def _from_text(cell: object, decimal: Mark | None, thousands: Mark | None, unit: str | None) -> float:
    text = _folded(cell)
    if text in PLACEHOLDERS:
        return math.nan
    if decimal is None and _CURRENCY_FIRST.match(text):
        thousands = ","  # nobody means $67.349 by $67,349
    if unit is None and _CURRENCY.search(text) and is_currency(own := unit_of(text)):
        unit = own
    if unit is not None:
        text = text.replace(unit, "", 1).strip()
    sign = 1
    if text.startswith("(") and text.endswith(")"):
        sign, text = -1, text[1:-1]
    elif text.startswith(("-", "+")):
        sign, text = (-1 if text[0] == "-" else 1), text[1:]
    elif text.endswith("-"):
        sign, text = -1, text[:-1]
    return sign * _magnitude(text.strip(), decimal, thousands)


def _folded(cell: object) -> str:
    text = text_of(cell)
    if not text.isascii():
        # Superscripts and fractions would fold into other digits.
        kept = (
            c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text[:400]
        )
        text = "".join(kept).replace("\u2212", "-").replace("\u2019", "'")
    return text.lower()


def _magnitude(text: str, decimal: Mark | None, thousands: Mark | None) -> float:
    if len(text) > 350:
        raise CellError("is not a number")
    if two := _TWO_READINGS.fullmatch(text):
        if two[1] == thousands:
            return float(re.sub(r"\D", "", text))
        if two[1] == "," and decimal != ",":
            raise AmbiguousCellError(
                f"may be {text.replace(',', '')} or {text.replace(',', '.')}",
                "--decimal point or --decimal comma",
            )
        return float(text.replace(",", "."))
    if _PLAIN.fullmatch(text) or _COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", grouped[1]) + "." + (grouped[3] or ""))
    raise CellError("is not a finite number" if text in ("inf", "infinity") else "is not a number")


def plain_numbers(cells: Sequence[Any]) -> Floats | None:
    """All at once, if each cell is blank or a string such as -1.5e3; otherwise None."""
    with suppress(TypeError, ValueError):
        if not _NOT_PLAIN.search("".join(cells)):
            numbers = np.array([float(cell) if cell else math.nan for cell in cells])
            return None if (np.abs(numbers) > LARGEST).any() else numbers
    return None


def unit_of(cell: object) -> str | None:
    """The currency sign, percent sign or short word that stands beside a number."""
    if isinstance(cell, Percent):
        return "%"
    match = _WITH_UNIT.fullmatch(_folded(cell)) if isinstance(cell, str) and len(cell) < 50 else None
    return (match[1] or match[2]) if match else None


def is_currency(unit: str | None) -> bool:
    return unit is not None and _CURRENCY.fullmatch(unit) is not None


def has_percent_sign(cell: object) -> bool:
    if isinstance(cell, str):
        return ("%" in cell or "\uff05" in cell) and unit_of(cell) == "%"
    return isinstance(cell, Percent)


def looks_like_number(cell: object) -> bool:
    try:
        return not math.isnan(read_number(cell, ",", None, unit_of(cell)))
    except CellError:
        return False


def has_two_readings(text: str) -> bool:
    """Whether a number, with or without its unit, is written as 1.234 or 1,234 is."""
    bare = _folded(text).replace(unit_of(text) or "", "").strip("-+() ")
    return _TWO_READINGS.fullmatch(bare) is not None


def decimal_marks_shown(lines: str) -> set[Mark]:
    """The decimal marks that a column's distinct numbers, one to a line, leave no doubt of."""
    marks: list[Mark] = [mark for mark in _MARKS if mark in lines]
    if not marks:
        return set()
    lines = unicodedata.normalize("NFKC", lines).replace("\u2019", "'")
    if found := {mark for mark in _MARKS if _SHOWS[mark].search(lines)}:
        return found
    # A program that writes 12.500 for twelve and a half would write 950.000 too, never a bare 950.
    if len(_BARE.findall(lines)) > 1:
        # Amounts of money are not written with three decimals beside none, whatever their last digit.
        end = rf"\d ?[{_SIGNS}]?$" if _CURRENCY.search(lines) else "0$"
        return {other_mark(mark) for mark in marks if re.search(rf"\d[{mark}]\d\d{end}", lines, re.MULTILINE)}
    return set()


def groups_thousands(lines: str, decimal: Mark) -> bool:
    """Whether some of these numbers, one to a line, have the other mark between their thousands."""
    return re.search(rf"\d[{other_mark(decimal)}]\d{{3}}", lines) is not None


def other_mark(mark: Mark) -> Mark:
    return "," if mark == "." else "."
