"""A folder of Parquet files as one table, and the parts of it that a cluster's workers read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from truthserum.errors import InputError
from truthserum.parsing import listed
from truthserum.tables import parquet
from truthserum.tables.batches import batch_rows, distinct_names
from truthserum.tables.source import open_source
from truthserum.tables.table import Table

_BATCHES_IN_A_PART = 5


@dataclass(frozen=True)
class Part:
    """Some rows of one file."""

    table: Path  # the folder, or the file itself
    file: Path
    names: list[str]  # the columns that every file of the table has
    keys: dict[str, object]  # the columns that folders such as year=2024 stand for
    rows: range


def files_of(table: Path) -> Iterator[Part]:
    """Each file whole, by name, with part.2 before part.10. Names that start with _ or . are passed over."""
    with parquet.reading(str(table)):
        found = ds.dataset(table, format="parquet", partitioning="hive")
    names = None
    for fragment in sorted(found.get_fragments(), key=lambda fragment: _in_order(fragment.path)):
        with parquet.reading(fragment.path), pq.ParquetFile(fragment.path) as file:
            own, rows = distinct_names(file.schema_arrow.names), file.metadata.num_rows
        if not rows:
            continue
        names = names or own
        if odd := sorted(set(own) ^ set(names)):
            raise InputError(f"{fragment.path} and the files before it differ in the columns {listed(odd)}.")
        # Folders above the table are no part of it.
        below = Path(fragment.path).relative_to(table).parent
        values = (
            ds.get_partition_keys(found.partitioning.parse(f"/{below.as_posix()}/")) if below.name else {}
        )
        keys = {name: value for name, value in values.items() if name not in names}
        yield Part(table, Path(fragment.path), names, keys, range(rows))


def parts_of(table: Path) -> Iterator[Part]:
    """Each file, cut into parts of a bounded size, whatever the size of its row groups."""
    for whole in files_of(table):
        size = _BATCHES_IN_A_PART * batch_rows(len(whole.names))
        for start in whole.rows[::size]:
            yield replace(whole, rows=whole.rows[start : start + size])


def read(part: Part) -> Iterator[Table]:
    with open_source(part.file) as source:
        for batch in parquet.read_rows(source, part.rows):
            by_name = dict(zip(batch.names, batch.columns, strict=True))
            columns = [by_name[name] for name in part.names]
            columns += [np.full(len(batch), value, dtype=object) for value in part.keys.values()]
            names = [*part.names, *part.keys]
            yield replace(batch, names=names, columns=columns, source=source.name, folder=part.table.parent)


def _in_order(path: str) -> list[str]:
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]
