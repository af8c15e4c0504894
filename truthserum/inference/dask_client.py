"""Connecting to an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from truthserum.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE_SECONDS = 15


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    """A client of the scheduler at `address`, once that has a worker."""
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
        yield client
