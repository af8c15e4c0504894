"""The time limit of requests."""

import asyncio
from time import monotonic
from typing import Any, cast


class Timeouts:
    """As `asyncio.timeout`, for any number of tasks. All have one limit, so only the oldest needs a timer.

    A timer for each is a noticeable part of what a small request costs.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[asyncio.Task[Any], float] = {}  # earliest first
        self._has_timer = False

    def __enter__(self) -> None:
        self._deadlines[cast("asyncio.Task[Any]", asyncio.current_task())] = monotonic() + self._seconds
        if not self._has_timer:
            self._cancel_overdue()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task = cast("asyncio.Task[Any]", asyncio.current_task())
        overdue = self._deadlines.pop(task, None) is None
        if overdue and not task.uncancel() and kind is asyncio.CancelledError:
            raise TimeoutError

    def _cancel_overdue(self) -> None:
        now = monotonic()
        for task in [task for task, deadline in self._deadlines.items() if deadline <= now]:
            del self._deadlines[task]
            task.cancel()
        self._has_timer = bool(self._deadlines)
        if self._has_timer:
            earliest = next(iter(self._deadlines.values()))
            asyncio.get_running_loop().call_later(earliest - now, self._cancel_overdue)
