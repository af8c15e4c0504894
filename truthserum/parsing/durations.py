"""Durations and times of day, as seconds."""

import math
import re
from collections.abc import Iterable
from datetime import time, timedelta
from typing import Literal

from truthserum.parsing import CellError
from truthserum.parsing.words import PLACEHOLDERS, text_of

Clock = Literal["h:mm", "m:ss"]
"""What the two fields of 10:30 stand for."""

_DAY = 86_400
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
    r"(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d{1,9})?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?",
    re.ASCII,
)
_HOUR_ALONE = re.compile(r"^(\d\d?)(?= ?[ap]\.?m\.?$)", re.ASCII)
_UNITS = {
    "w|wks?|weeks?": 7 * _DAY,
    "d|days?": _DAY,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 0.001,
}
_WORDS = re.compile("".join(rf"(?:(\d{{1,9}}(?:\.\d{{1,9}})?) ?(?:{unit})\.?,? ?)?" for unit in _UNITS))
# ISO 8601. Months and years have no one length, so an M must follow the T.
_ISO = re.compile(r"p(?=.)((?:[\d.]+[wd])*)(?:t([\d.hms]+))?", re.ASCII)


def read_duration(cell: object, clock: Clock = "h:mm") -> float:
    """Seconds, or NaN if the cell is missing. A time of day counts from midnight."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    text = " ".join(text_of(cell.replace(tzinfo=None) if isinstance(cell, time) else cell).lower().split())
    if text in PLACEHOLDERS:
        return math.nan
    if len(text) < 80:
        if match := _CLOCK.fullmatch(_HOUR_ALONE.sub(r"\1:00", text)):
            return _on_the_clock(match, clock)
        iso = _ISO.fullmatch(text)
        if (match := _WORDS.fullmatch("".join(iso.groups("")) if iso else text)) and match[0]:
            amounts = map(float, match.groups("0"))
            return sum(amount * seconds for amount, seconds in zip(amounts, _UNITS.values(), strict=True))
    raise CellError("is not a time or a duration such as 10:30:00")


def _on_the_clock(match: re.Match[str], clock: Clock) -> float:
    first, second = int(match["first"]), int(match["second"])
    if match["half"]:
        if first > 12:
            raise CellError("is not a time of day")
        first = first % 12 + 12 * (match["half"] == "p")
    if _has_two_fields(match) and (clock == "m:ss" or match["fraction"]):
        whole = 60 * first + second
    else:
        whole = 3600 * first + 60 * second + int(match["third"] or 0)
    seconds = whole + float("0" + (match["fraction"] or "").replace(",", "."))
    return -seconds if match["minus"] else seconds + _DAY * int(match["days"] or 0)


def _has_two_fields(match: re.Match[str]) -> bool:
    return not (match["third"] or match["half"] or match["days"])


def looks_like_duration(cell: object) -> bool:
    try:
        return not math.isnan(read_duration(cell))
    except CellError:
        return False


def clock_shown(cells: Iterable[object]) -> Clock:
    """Beside 1:02:03 or 4:31.5, 58:12 is minutes and seconds, as in the results of a race."""
    matches = [match for cell in cells if isinstance(cell, str) and (match := _CLOCK.fullmatch(cell.strip()))]
    short = [match for match in matches if _has_two_fields(match)]
    hours = [int(match["first"]) for match in matches if match["third"]]
    beyond_the_hours = sum(int(match["first"]) > max(hours, default=math.inf) for match in short)
    is_race = 2 * beyond_the_hours > len(short) and min(hours) == 1
    return "m:ss" if is_race or any(match["fraction"] for match in short) else "h:mm"


def duration_text(seconds: float) -> str:
    """With three fields, which every column reads alike."""
    whole, microseconds = divmod(round(abs(seconds) * 1e6), 10**6)
    fraction = f".{microseconds:06}".rstrip("0") if microseconds else ""
    return f"{'-' * (seconds < 0)}{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{fraction}"
