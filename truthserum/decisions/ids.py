"""Decisions' ids: UUIDs of version 7 (RFC 9562), which start with their time in milliseconds.

The libraries' generators never go back in time. After a clock had jumped ahead and been corrected, they would
give every later decision the wrong time.
"""

import os
import threading
import time


class _Ids:
    """Each millisecond starts from a random id, and counts up in the last 48 bits."""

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
        moment, random = f"{millisecond:012x}", os.urandom(10).hex()
        variant = "89ab"[int(random[0], 16) % 4]
        self._start = f"{moment[:8]}-{moment[8:]}-7{random[1:4]}-{variant}{random[4:7]}-"
        # The top bit is clear, so that the count cannot overflow.
        self._next = int(random[8:], 16) >> 1
        self._millisecond = millisecond


_ids = _Ids()


def new_ids(count: int) -> list[str]:
    """Ids that follow the clock, and that rise for as long as it does not go back."""
    return _ids.take(count)
