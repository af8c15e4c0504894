"""Writing results as CSV or Parquet."""

import csv
import gzip
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from secrets import token_hex
from types import SimpleNamespace
from typing import IO, Any, cast

from truthserum.errors import InputError
from truthserum.private_files import open_private
from truthserum.tables.formulas import escaped
from truthserum.tables.reader import format_of
from truthserum.tables.source import STANDARD_STREAM

Write = Callable[[Mapping[str, Sequence[Any]]], None]
"""Appends some rows, given as a list of values for each column. None is blank."""


@contextmanager
def open_writer(
    path: Path | str | None,
    types: Mapping[str, type],
    *,
    inputs: Sequence[Path | str] = (),
    private: bool = False,
) -> Iterator[Write]:
    """Parquet if the name says so, else CSV; standard output for None or `-`.

    `types` gives each column's name and one of str, float, int, bool and datetime. A file appears whole
    or not at all, and never in the place of one of the `inputs`. Other users cannot read a `private` one.
    """
    if path is None or str(path) == STANDARD_STREAM:
        sys.stdout.flush()
        with _csv_writer(sys.stdout.buffer, types, ",") as write:
            yield write
        return
    path = Path(path)
    check_output(path, inputs)
    name = path.name.lower()
    with _whole_or_not_at_all(path, private=private) as file, ExitStack() as stack:
        if name.endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", fileobj=file)))
        if format_of(path) == "parquet":
            from truthserum.tables import parquet

            yield stack.enter_context(parquet.writer(file, types))
        else:
            delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
            yield stack.enter_context(_csv_writer(file, types, delimiter))


def check_output(path: Path | None, inputs: Sequence[Path | str]) -> None:
    if path is None or str(path) == STANDARD_STREAM:
        return
    if format_of(path) not in ("csv", "parquet"):
        raise InputError(f"Cannot write {path}: give the output a name that ends in .csv, .tsv or .parquet.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_file() and any(_is_same(path, other) for other in inputs):
        raise InputError(f"{path} is the input: write the output to another file.")
    if any(Path(other).resolve() in path.resolve().parents for other in inputs):
        raise InputError(f"{path} would become part of the input: write the output outside that folder.")


def _is_same(path: Path, other: Path | str) -> bool:
    try:
        found = os.fstat(sys.stdin.fileno()) if str(other) == STANDARD_STREAM else Path(other).stat()
    except OSError:
        return False
    return os.path.samestat(path.stat(), found)


@contextmanager
def _whole_or_not_at_all(path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        # A device or a pipe is written to, never replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{token_hex(6)}.partial")
    try:
        with open_private(partial, "xb") if private else partial.open("xb") as file:
            if path.exists() and not private:
                partial.chmod(path.stat().st_mode)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _csv_writer(file: IO[bytes], types: Mapping[str, type], delimiter: str) -> Iterator[Write]:
    """The header waits for the first rows, so that a command that fails before them prints nothing."""
    lines: list[str] = []
    # csv quotes only the line ends that it writes itself, so it writes both, and one is taken off.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter, lineterminator="\r\n")

    def flush() -> None:
        file.write("".join(f"{line[:-2]}\n" for line in lines).encode(errors="replace"))
        file.flush()
        lines.clear()

    def write(columns: Mapping[str, Sequence[Any]]) -> None:
        writer.writerows(zip(*(_texts(columns[name], kind) for name, kind in types.items()), strict=True))
        flush()

    writer.writerow(map(escaped, types))
    yield write
    flush()


def _texts(values: Sequence[Any], kind: type) -> Sequence[Any]:
    if kind is bool:
        return [None if value is None else "true" if value else "false" for value in values]
    if kind is datetime:
        return [None if value is None else value.isoformat() for value in values]
    if kind is str:
        safe = {value: escaped(value) for value in set(values) if value is not None}
        return list(map(safe.get, values))
    return values
