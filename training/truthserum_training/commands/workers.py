"""The processes that fit voters on this machine, none of which may outlive the command."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

from joblib import parallel_config
from joblib.parallel import LokyBackend

_POLL_SECONDS = 0.5


class _Workers(LokyBackend):  # type: ignore[misc]
    """Ctrl-C signals every process of the command, and each worker that took it would print a traceback.

    A task starts the workers, which inherit the blocked signal. An initializer would run too late, after
    their imports.
    """

    def submit(self, func: Callable[[], object], callback: Callable[[object], None] | None = None) -> object:
        # Starting this helper unblocks the signal, so it must not be left to the first worker's start.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(func, callback)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def local_workers() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the block, so joblib ends its workers. After SIGKILL they end themselves."""
    previous = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        with parallel_config(_Workers(initializer=_end_with, initargs=(os.getpid(),))):
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
