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
from truthserum.cells import AmbiguousCellError, CellError, Mark
from truthserum.cells.words import PLACEHOLDERS, text_of

LARGEST = float(np.finfo(np.float32).max)

_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"\d*,\d+(e[+-]?\d+)?", re.ASCII)
_TWO_READINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
# Groups of two are the Indian way: 12,34,567.
_GROUPED = re.compile(
    r"([1-9]\d{0,2}(?:(?:,\d\d)+,\d{3}|([., '])\d{3}(?:\2\d{3})*))(?:(?!\2)[.,](\d+))?", re.ASCII
)
_WITH_UNIT = re.compile(
    r"[-+(]?([$\u20ac\u00a3\u00a5\u20b9]?) ?[-+(]?\d[\d.,' ]*?\)? ?([^\d\s.,()'+-][^\d\s]{0,7})?\)?"
)
_NOT_PLAIN = re.compile(r"[^0-9eE.+-]")
_BARE = re.compile(r"^-?[1-9]\d\d?$", re.MULTILINE)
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


def read_number(
    cell: object, decimal: Mark | None = None, thousands: Mark | None = None, unit: str | None = None
) -> float:
    """The cell's value, or NaN if it is missing. The marks settle only what can be read in two ways."""
    if isinstance(cell, int | float | Decimal | np.number) and not isinstance(cell, bool):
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
    match = _WITH_UNIT.fullmatch(_folded(cell)) if isinstance(cell, str) and len(cell) < 50 else None
    return (match[1] or match[2]) if match else None


def looks_like_number(cell: object) -> bool:
    try:
        return not math.isnan(read_number(cell, ",", None, unit_of(cell)))
    except CellError:
        return False


def has_two_readings(text: str) -> bool:
    return _TWO_READINGS.fullmatch(text) is not None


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
        return {other_mark(mark) for mark in marks if re.search(rf"\d[{mark}]\d\d0$", lines, re.MULTILINE)}
    return set()


def other_mark(mark: Mark) -> Mark:
    return "," if mark == "." else "."
