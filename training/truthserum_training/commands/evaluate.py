"""`truthserum evaluate`."""

from pathlib import Path

import click
import numpy as np

from truthserum.arrays import Integers
from truthserum.bundles.repository import Repository
from truthserum.cells import listed, shown
from truthserum.cli.options import load_model, model_option, models_option
from truthserum.cli.table_options import data_argument, table_options
from truthserum.errors import InputError
from truthserum.features.schema import ClassFinder, Schema
from truthserum.tables import ReadOptions, Table, read_table
from truthserum_training.data.values import Values
from truthserum_training.evaluation import UNSEEN, breakdown, measure, summary


@click.command()
@data_argument
@model_option
@models_option
@click.option("--target", metavar="COLUMN", help="The column of true labels, if not the one trained on.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@table_options
def evaluate(
    data: Path,
    reference: str,
    repository: Repository,
    target: str | None,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Measure a model on a labelled file, with the figures of its report."""
    model = load_model(repository, reference)
    schema = model.manifest.table_schema
    table = read_table(data, read_options, expected=schema.names)
    for notice in table.notices:
        click.echo(notice, err=True)
    labelled, labels = _labelled_rows(table, schema, target)
    encoded = model.encoder.encode_table(labelled)
    if imputed := sum(map(bool, encoded.warnings)):
        click.echo(f"{imputed:,} of {len(encoded):,} rows have a missing or unseen value.", err=True)
    figures = measure(model.decide(encoded), labels, classes=model.classes, voters=model.voters)
    click.echo(
        figures.model_dump_json(indent=2) if as_json else f"{summary(figures)}\n\n{breakdown(figures)}"
    )


def _labelled_rows(table: Table, schema: Schema, target: str | None) -> tuple[Table, Integers]:
    """The rows whose target is not blank, and the class of each, or UNSEEN."""
    if (target := target or schema.target) is None:
        raise InputError(
            "The model was trained with no target: name the column of true labels with --target."
        )
    values, finder = Values(table, table.names.index(table.resolve(target))), ClassFinder(schema.classes)
    positions = [finder.position(key) for key in values.keys]
    labels = np.array([UNSEEN if found is None else found for found in positions])[values.codes]
    rows = np.flatnonzero(~np.array([finder.is_blank(key) for key in values.keys])[values.codes])
    if not len(rows):
        raise InputError(f"The target {shown(target)} is blank in every row of {table.source}.")
    unseen = rows[labels[rows] == UNSEEN]
    strangers = listed([str(values.distinct[code]) for code in np.unique(values.codes[unseen])])
    if len(unseen) == len(rows):
        raise InputError(
            f"The labels in {shown(target)} ({strangers}) are none of the model's classes "
            f"({listed(schema.classes)}): check --model and --target."
        )
    if blank := len(table) - len(rows):
        click.echo(f"{blank:,} of {len(table):,} rows have a blank target, and are skipped.", err=True)
    if len(unseen):
        click.echo(
            f"{len(unseen):,} of {len(rows):,} rows have a label not seen in training ({strangers}), "
            "and count as wrong.",
            err=True,
        )
    return table.take(rows), labels[rows]
