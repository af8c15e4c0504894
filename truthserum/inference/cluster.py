"""Parquet, decided on a Dask cluster. Workers read the files themselves and send back only the answers."""

import warnings
from collections import deque
from collections.abc import Generator
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from truthserum.bundles.files import Bundle
from truthserum.errors import InputError, TruthSerumError
from truthserum.inference.dask_client import connected
from truthserum.inference.model import Model
from truthserum.inference.tables import Scored, score
from truthserum.tables import ReadOptions
from truthserum.tables.partitions import Part, parts_of
from truthserum.tables.reader import format_of, read_part

_PARTS_FOR_A_THREAD = 2
"""Asked for ahead of the writer: enough to keep workers busy, and a bound on the answers that wait."""

_loaded: dict[str, Model] = {}
"""On a worker, the model that it used last, by its bundle's hash."""


def score_on_cluster(
    address: str, bundle: Bundle, data: Path, options: ReadOptions, *, reasons: int = 0
) -> Generator[Scored]:
    """The answers that one machine would give, in order. Dask redoes what a lost worker held."""
    if not data.is_dir() and not (data.is_file() and (options.format or format_of(data)) == "parquet"):
        raise InputError("--cluster takes a Parquet file, or a folder of them, that the workers can read.")
    with connected(address) as client:
        from distributed import KilledWorker

        try:
            yield from _in_order(client, bundle, data.absolute(), options, reasons)
        except (KilledWorker, CancelledError) as error:
            raise TruthSerumError(f"The cluster at {address} gave the work up: {error}") from error


def _in_order(
    client: Any, bundle: Bundle, data: Path, options: ReadOptions, reasons: int
) -> Generator[Scored]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, the bundle stays with the scheduler. Scattered, it would be lost with its worker.
        shared = client.submit(replace, bundle, pure=False)

    def submit(part: Part) -> tuple[Part, ReadOptions, Any]:
        return part, options, client.submit(_score_part, shared, part, options, reasons, pure=False)

    parts, ahead = parts_of(data), _PARTS_FOR_A_THREAD * sum(client.nthreads().values())
    pending = deque(map(submit, islice(parts, max(ahead, 1))))
    if not pending:
        raise InputError(f"There are no data rows in {data}.")
    while pending:
        part, asked_with, future = pending.popleft()
        if asked_with != options:
            # An earlier part has since shown how the table writes its numbers or dates.
            _, _, future = submit(part)
        batches, options = future.result()
        pending.extend(map(submit, islice(parts, 1)))
        yield from batches


def _score_part(
    bundle: Bundle, part: Part, options: ReadOptions, reasons: int
) -> tuple[list[Scored], ReadOptions]:
    """Runs on a worker. The options come back with the notation that the part has settled."""
    if not part.file.is_file():
        raise InputError(f"A worker has no file {part.file}: the data must be at one path on every machine.")
    if (model := _loaded.get(bundle.hash)) is None:
        _loaded.clear()
        model = _loaded[bundle.hash] = Model(bundle)
    batches = []
    for table in read_part(part, options):
        batches.append(score(model, table, reasons=reasons))
    return batches, replace(options, decimal=table.notation.decimal, date_order=table.notation.date_order)
