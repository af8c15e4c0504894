"""Decisions' ids: UUIDs of version 7 (RFC 9562), which start with their time in milliseconds.

The libraries' generators never go back in time. After a clock had jumped ahead and been corrected, they would
give every later decision the wrong time.
"""

import secrets
import threading
import time
from uuid import UUID

_COUNTER_BITS = 48
_COUNTER_DIGITS = _COUNTER_BITS // 4


class _Ids:
    """Each millisecond starts from a random id, and counts up in the last bits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._millisecond = -1
        self._start = ""
        self._next = 0

    def take(self, count: int) -> list[str]:
        with self._lock:
            if (millisecond := time.time_ns() // 1_000_000) != self._millisecond:
                self._begin(millisecond)
            start, first = self._start, self._next
            self._next += count
        return [f"{start}{number:012x}" for number in range(first, first + count)]

    def _begin(self, millisecond: int) -> None:
        version, variant = 7, 0b10
        bits = millisecond << 80 | version << 76 | secrets.randbits(12) << 64 | variant << 62
        self._start = str(UUID(int=bits | secrets.randbits(62)))[:-_COUNTER_DIGITS]
        # The top bit is clear, so that the count cannot overflow.
        self._next = secrets.randbits(_COUNTER_BITS - 1)
        self._millisecond = millisecond


_ids = _Ids()


def new_ids(count: int) -> list[str]:
    """Ids that follow the clock, and that rise for as long as it does not go back."""
    return _ids.take(count)
