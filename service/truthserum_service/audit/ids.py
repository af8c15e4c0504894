"""Decision ids are UUIDs of version 7, which start with their time: a span of time is a range of ids."""

import re
from datetime import UTC, datetime, timedelta

ID_PATTERN = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TIME_DIGITS = 13
"""How many of an id's characters hold its time, which is in milliseconds."""

MILLISECOND = timedelta(milliseconds=1)

_ID = re.compile(ID_PATTERN)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECONDS_A_DAY = 86_400_000


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def time_of(id: str) -> datetime:
    return _EPOCH + int(id[:TIME_DIGITS].replace("-", ""), 16) * MILLISECOND


def first_id_at(time: datetime) -> str:
    """Decisions made at `time` or later have ids from this one up."""
    digits = f"{max(-((_EPOCH - in_utc(time)) // MILLISECOND), 0):012x}"
    return f"{digits[:8]}-{digits[8:]}-0000-0000-000000000000"


def in_utc(time: datetime) -> datetime:
    """A time with no zone is in UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def day_of(id: str) -> int:
    """Counted in UTC from 1970-01-01."""
    return int(id[:8] + id[9:TIME_DIGITS], 16) // _MILLISECONDS_A_DAY


def start_of_day(day: int) -> datetime:
    return _EPOCH + timedelta(days=day)
