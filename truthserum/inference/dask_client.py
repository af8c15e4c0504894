"""Connecting to an existing Dask cluster."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from truthserum.errors import InputError, TruthSerumError

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE_SECONDS = 15
_REPLACEMENT_SECONDS = 60
"""How long a cluster that has lost every worker may take to start another."""


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    """A client of the scheduler at `address`, once that has a worker. For the main thread only."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--cluster needs the dask extra: in a clone, run pip install '.[dask]'.") from error
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask cluster at {address} has no worker.") from error
        with _needing_workers(client, address):
            yield client


@contextmanager
def _needing_workers(client: Any, address: str) -> Iterator[None]:
    """Dask and joblib wait for a worker without end, and only a signal interrupts them."""
    done = threading.Event()

    def give_up(*_: object) -> None:
        raise TruthSerumError(
            f"The Dask cluster at {address} has had no worker for {_REPLACEMENT_SECONDS} seconds."
        )

    def watch(waiter: int) -> None:
        last_well = time.monotonic()
        while not done.wait(1):
            with suppress(OSError):
                waiting = any(task.status in ("pending", "lost") for task in list(client.futures.values()))
                if not waiting or client.nthreads():
                    last_well = time.monotonic()
            if time.monotonic() > last_well + _REPLACEMENT_SECONDS:
                signal.pthread_kill(waiter, signal.SIGUSR1)
                return

    previous = signal.signal(signal.SIGUSR1, give_up)
    watcher = threading.Thread(target=watch, args=[threading.get_ident()], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGUSR1, previous)
