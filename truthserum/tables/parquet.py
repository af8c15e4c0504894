"""Parquet, in and out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from truthserum.cells import Cells
from truthserum.errors import InputError
from truthserum.tables.layout import batch_rows, check_width, distinct_names
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import Source
from truthserum.tables.table import Table, as_cells

_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    datetime: pa.timestamp("us", "UTC"),
}


def read(source: Source, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    with source.seekable() as file:
        try:
            parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            check_width(len(parquet.schema_arrow), source)
            names, done = distinct_names(parquet.schema_arrow.names), 0
            for batch in parquet.iter_batches(batch_rows(len(names)), use_threads=False):
                yield table_of_batch(batch, names, first_row=done + 1)
                done += len(batch)
        except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise InputError(
                f"Cannot read {source.name} as Parquet ({str(error).strip().rstrip('.')}). "
                "For another format, pass --format."
            ) from error


def table_of_batch(batch: Any, names: list[str], *, first_row: int) -> Table:
    """An Arrow record batch as a Table."""
    rows = np.arange(first_row, first_row + len(batch))
    return Table(names, [_cells(column) for column in batch.columns], rows, line_word="row")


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
