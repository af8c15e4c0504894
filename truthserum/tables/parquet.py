"""Parquet, in and out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from truthserum.errors import InputError
from truthserum.parsing import Cells
from truthserum.tables.batches import batch_rows, check_width, distinct_names
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table, as_cells

_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    datetime: pa.timestamp("us", "UTC"),
}


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    return read_rows(source)


def read_rows(source: TableSource, rows: range | None = None) -> Iterator[Table]:
    """Some rows, counted from 0, or else all."""
    with source.seekable() as file, reading(source.name):
        # Spark's INT96 times are otherwise read as nanoseconds, which wrap around after the year 2262.
        parquet = pq.ParquetFile(
            file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        check_width(len(parquet.schema_arrow), source)
        names = distinct_names(parquet.schema_arrow.names)
        if rows is None or len(rows) == parquet.metadata.num_rows:
            done, batches = 0, parquet.iter_batches(batch_rows(len(names)), use_threads=False)
        else:
            done, batches = rows.start, _batches_of(parquet, rows, batch_rows(len(names)))
        for batch in batches:
            lines = done + 1 + np.arange(len(batch))
            yield Table(names, [_cells(column) for column in batch.columns], lines, line_word="row")
            done += len(batch)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"Cannot read {name} as Parquet ({str(error).strip().rstrip('.')}). "
            "For a file of another format, pass --format."
        ) from error


def _batches_of(parquet: Any, rows: range, size: int) -> Any:
    """Parquet can be entered only where a row group starts."""
    sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
    first = int(np.searchsorted(np.cumsum(sizes), rows.start, side="right"))
    at, kept = sum(sizes[:first]), []
    for batch in parquet.iter_batches(size, range(first, len(sizes)), use_threads=False):
        if at + len(batch) > rows.start:
            kept.append(batch[max(rows.start - at, 0) : rows.stop - at])
        if (at := at + len(batch)) >= rows.stop:
            break
    return pa.Table.from_batches(kept).combine_chunks().to_batches(size)


def _cells(column: Any) -> Cells:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_float32(kind):
        # By way of text, so that 0.1 is the 0.1 of a CSV file and not 0.100000001.
        column = column.cast(pa.string()).cast(pa.float64())
    # Gaps would turn integers into floats, which cannot hold a long identifier.
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not column.null_count):
        numbers: Cells = column.to_numpy(zero_copy_only=False)
        return numbers
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us", kind.tz), safe=False)
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return as_cells([cell and cell.decode(errors="replace") for cell in column.to_pylist()])
    return as_cells(column.to_pylist())


@contextmanager
def writer(
    file: IO[bytes], types: Mapping[str, type]
) -> Iterator[Callable[[Mapping[str, Sequence[Any]]], None]]:
    schema = pa.schema([(name, _TYPES[kind]) for name, kind in types.items()])
    with pq.ParquetWriter(file, schema) as parquet:
        yield lambda columns: parquet.write_table(pa.table({name: columns[name] for name in types}, schema))
