"""Dates as people write them, and the numbers that a voter can learn from."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import cast

import numpy as np
from dateutil import parser

from truthserum.arrays import Floats
from truthserum.parsing import AmbiguousCellError, CellError, DateOrder
from truthserum.parsing.words import PLACEHOLDERS, text_of

DATE_PARTS = ("time", "season_sine", "season_cosine", "day", "weekday", "hour")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
# The parser would also make a date of "3" or "may", so it sees only cells with a year and a month.
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|(?:19|20)\d\d-\d\d"
    r"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?:\d{4}|(?P<year>\d\d))"
    rf"|{_ORDINAL}[- /]?{_MONTH},?[- /]?(?:\d{{4}}|(?P<year_after_name>\d\d))"
    rf"|{_MONTH}[- ](?:{_ORDINAL},?[- ])?\d{{4}})"
    r"(?:(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?)?",
    re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:[\d:.]+(z|[+-][\d:]+)?)?")
_YEAR_LAST = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](?:\d{4}|\d\d)\b", re.MULTILINE | re.ASCII)
_FLAG = "--date-order dmy or --date-order mdy"


def read_date(
    cell: object, order: DateOrder | None = None, *, last_year: int | None = None, pattern: str | None = None
) -> float:
    """Seconds since 1970, or NaN if the cell is missing. A time with no offset is taken as UTC.

    A year of two digits is `last_year` or one of the 99 before it; without that, within 50 years of today.
    A `pattern` for `strptime` is tried before the usual spellings.
    """
    if (text := text_of(cell).lower()) in PLACEHOLDERS:
        return math.nan
    moment = cell if isinstance(cell, datetime) else _by_pattern(text, pattern) or _from_text(text, order)
    if last_year is not None and has_short_year(cell, pattern):
        # 1900 had no 29 February.
        with suppress(ValueError):
            moment = moment.replace(year=last_year - (last_year - moment.year) % 100)
    try:
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()
    except ValueError as error:
        raise CellError("has an impossible offset from UTC") from error


def has_short_year(cell: object, pattern: str | None = None) -> bool:
    """Whether a date's year has only two digits."""
    text = text_of(cell).lower()
    if _by_pattern(text, pattern):
        return "%y" in str(pattern)
    return bool((match := _DATE.fullmatch(text)) and (match["year"] or match["year_after_name"]))


def _by_pattern(text: str, pattern: str | None) -> datetime | None:
    if pattern is not None:
        with suppress(ValueError, re.error):
            return datetime.strptime(text.upper(), pattern)
    return None


def _from_text(text: str, order: DateOrder | None) -> datetime:
    if not (match := _DATE.fullmatch(text)):
        raise CellError("is not a date such as 2024-01-31")
    day_first = match["first"] is not None and _is_day_first(match, order)
    try:
        # The standard library is much faster, for the one form that it knows.
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text.upper())
        return cast(datetime, parser.parse(text.upper(), dayfirst=day_first, default=datetime(2000, 1, 1)))
    except (ValueError, OverflowError) as error:
        raise CellError("is not a date in the calendar") from error


def _is_day_first(match: re.Match[str], order: DateOrder | None) -> bool:
    first, second = int(match["first"]), int(match["second"])
    if first > 12 or second > 12:
        if order == ("mdy" if first > 12 else "dmy") and min(first, second) <= 12:
            raise AmbiguousCellError(
                "has day and month in the other order than the column's other dates", _FLAG
            )
        return first > 12
    if order is None and first != second and match["mark"] != ".":
        raise AmbiguousCellError("may have the day or the month first", _FLAG)
    return order != "mdy"


def looks_like_date(cell: object) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.fullmatch(cell.strip().lower())))


def date_orders_shown(lines: str) -> set[DateOrder]:
    """The orders of those dates, one to a line, that can be read in only one way."""
    pairs = {(int(first), int(second)) for first, second in set(_YEAR_LAST.findall(lines))}
    return {"dmy" if first > 12 else "mdy" for first, second in pairs if (first > 12) != (second > 12)}


def has_two_orders(lines: str) -> bool:
    """Whether one of those dates may have the day or the month first."""
    pairs = ((int(first), int(second)) for first, second in _YEAR_LAST.findall(lines))
    return any(first != second and max(first, second) <= 12 for first, second in pairs)


def date_parts(seconds: Floats) -> Floats:
    """(rows, DATE_PARTS), in UTC. The season is an angle, so that December lies beside January."""
    days = np.floor(seconds / _DAY).astype(np.int64)
    calendar = days.astype("datetime64[D]")
    season = (calendar - calendar.astype("datetime64[Y]")).astype(np.float64) * (2 * np.pi / 365.25)
    day = (calendar - calendar.astype("datetime64[M]")).astype(np.float64) + 1
    weekday = (days + _EPOCH.weekday()) % 7
    return np.column_stack([seconds, np.sin(season), np.cos(season), day, weekday, seconds % _DAY / 3600])


def date_text(seconds: float) -> str:
    """ISO 8601, to the second."""
    first, last = -62_135_596_800, 253_402_300_799
    moment = _EPOCH + timedelta(seconds=min(max(round(seconds), first), last))
    return moment.replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
