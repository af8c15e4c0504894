"""How long the store may be waited for. A deadline follows its task into the threads that work for it."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, Token

READER_SECONDS = 10.0
"""How long a purge waits for the readers that still see its rows."""

_PAUSE_SECONDS = 0.2
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def set_deadline(seconds: float) -> Token[float | None]:
    """For the rest of this task."""
    return _deadline.set(time.monotonic() + seconds)


@contextmanager
def deadline_in(seconds: float) -> Iterator[None]:
    """A statement of this block that is still running after so long is cancelled."""
    token = set_deadline(seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def no_deadline() -> AbstractContextManager[None]:
    """For maintenance inside a server, such as a migration."""
    return deadline_in(math.inf)


def seconds_left(otherwise: float = math.inf) -> float:
    """Until the deadline of the block that is running, if it has one."""
    deadline = _deadline.get()
    return otherwise if deadline is None else max(deadline - time.monotonic(), 0)


def waiting_for_readers() -> Iterator[None]:
    """Once for each attempt, with a pause between them."""
    deadline = time.monotonic() + READER_SECONDS
    yield
    while time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)
        yield
