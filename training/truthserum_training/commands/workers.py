"""The processes that fit voters on this machine, none of which may outlive the command."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

_POLL_SECONDS = 0.5


@contextmanager
def local_workers() -> Iterator[None]:
    """SIGTERM unwinds the block, so joblib ends its workers. After SIGKILL they end by themselves."""
    previous = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        with parallel_config(backend="loky", initializer=_end_with, initargs=(os.getpid(),)):
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
