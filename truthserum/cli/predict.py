"""`truthserum predict`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import click

from truthserum.cells import shown
from truthserum.cli.options import load_model, model_option, models_option
from truthserum.cli.table_options import data_argument, output_option, table_options
from truthserum.encoded import Encoded
from truthserum.engine import Model
from truthserum.output_columns import output_columns, output_types
from truthserum.repository import Repository
from truthserum.tables import ReadOptions, Table, open_writer, read_batches, read_table

_MOST_WARNINGS = 20


@click.command()
@data_argument
@model_option
@models_option
@output_option
@click.option(
    "--transductive",
    is_flag=True,
    help="UCM as published: the rows of DATA are the reference set. Holds the whole file in memory.",
)
@table_options
def predict(
    data: Path,
    reference: str,
    repository: Repository,
    output: Path | None,
    transductive: bool,
    read_options: ReadOptions,
) -> None:
    """Decide each row of DATA, which may be - for standard input."""
    model = load_model(repository, reference)
    schema = model.manifest.table_schema
    decide = model.decide_transductively if transductive else model.decide
    warnings = _Warnings()
    with closing(read_batches(data, read_options, expected=schema.names)) as batches:
        first = read_table(data, read_options, expected=schema.names) if transductive else next(batches)
        carried = _carried(model, first)
        types = output_types(model.classes) | dict.fromkeys(carried, str)
        with open_writer(output, types, inputs=[data]) as write:
            for table in chain([first], () if transductive else batches):
                encoded = model.encoder.encode_table(table)
                identifiers = {name: _texts(table.columns[at].tolist()) for name, at in carried.items()}
                write(output_columns(decide(encoded), model.classes) | identifiers)
                warnings.add(table, encoded)
    for line in (*table.notices, *warnings.lines()):
        click.echo(line, err=True)


def _carried(model: Model, table: Table) -> dict[str, int]:
    """The identifier columns that the table has, under names that no answer has, and their positions."""
    schema, taken = model.manifest.table_schema, output_types(model.classes)
    found = model.encoder.positions_in(table)
    return {
        f"input_{name}" if name in taken else name: found[name]
        for name in schema.identifiers
        if name in found
    }


def _texts(cells: Sequence[Any]) -> list[str | None]:
    """Identifiers as a CSV file would hold them, from any format."""
    texts = ["" if cell is None or cell != cell else str(cell) for cell in cells]
    return [
        (text.removesuffix(".0") if isinstance(cell, float) else text) or None
        for cell, text in zip(cells, texts, strict=True)
    ]


class _Warnings:
    """How many cells of each column were imputed, and where the first is."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, table: Table, encoded: Encoded) -> None:
        for row, warnings in enumerate(encoded.warnings):
            for warning in warnings:
                kind = warning.column, warning.code
                self._counts[kind] += 1
                if kind not in self._first:
                    self._first[kind] = f"{table.place(row)}: {warning.message}"

    def lines(self) -> list[str]:
        lines = [
            f"Column {shown(column)} has {count:,} {code} value{'s' * (count > 1)}. "
            f"{self._first[column, code]}"
            for (column, code), count in self._counts.most_common(_MOST_WARNINGS)
        ]
        more = len(self._counts) - len(lines)
        return lines + [f"There are {more:,} more warnings of these kinds."] * (more > 0)
