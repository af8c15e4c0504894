"""`truthserum evaluate`."""

import json
from pathlib import Path

import click
import numpy as np

from truthserum.arrays import Integers, take_rows
from truthserum.bundles.repository import Repository
from truthserum.cli.options import load_model, model_option, models_option
from truthserum.cli.table_options import data_argument, table_options
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import ClassFinder, Schema
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.measures.scores import Truth
from truthserum.parsing import listed, shown
from truthserum.tables import ReadOptions, Table, read_table
from truthserum_training.dataset.ordering import groups_of
from truthserum_training.dataset.splitting import with_copies
from truthserum_training.dataset.values import Values
from truthserum_training.evaluation import UNSEEN, breakdown, measure, summary
from truthserum_training.evaluation.cascade import cascade_sentences
from truthserum_training.evaluation.groups import GroupedFigures, group_tables, measure_groups
from truthserum_training.evaluation.replaying import replay
from truthserum_training.evaluation.wording import referral_sentence

_ROWS_NAMED = 5


@click.command()
@data_argument
@model_option
@models_option
@click.option("--target", metavar="COLUMN", help="The column of true labels, if not the one trained on.")
@click.option("--by", metavar="COLUMN", multiple=True, help="Compare its groups of rows. May be repeated.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@table_options
def evaluate(
    data: Path,
    reference: str,
    repository: Repository,
    target: str | None,
    by: tuple[str, ...],
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Measure a model on a labelled file, with the figures of its report.

    A cascade is replayed on the file's votes, and no voter is called.
    """
    model = load_model(repository, reference)
    schema = model.manifest.table_schema
    table = read_table(data, read_options, expected=schema.names)
    for notice in table.notices:
        click.echo(notice, err=True)
    if model.cascade is not None and target is None and not table.find(schema.target or "") and not by:
        agreement = replay(model, table, model.encoder.encode_table(table), None).figures
        in_words = "\n".join(cascade_sentences(agreement, model.manifest.objective))
        click.echo(json.dumps({"cascade": agreement.model_dump()}, indent=2) if as_json else in_words)
        return
    labelled, labels = _labelled_rows(table, schema, target)
    encoded = model.encoder.encode_table(labelled)
    fresh = _fresh_rows(model, labelled, encoded)
    groups, cascade = [], None if model.manifest.cascade is None else model.manifest.cascade.figures
    if len(fresh):
        labelled, encoded, labels = labelled.take(fresh), take_rows(encoded, fresh), labels[fresh]
        truth = _truth(model, labelled, encoded, labels)
        if model.cascade is None:
            decisions = model.decide(encoded)
        else:
            replayed = replay(model, labelled, encoded, truth)
            decisions, cascade = replayed.decisions, replayed.figures
        groups = [measure_groups(decisions, labels, table=labelled, column=one, schema=schema) for one in by]
        figures = measure(
            decisions,
            labels,
            classes=model.classes,
            voters=model.voters,
            objective=truth.objective,
            groups=truth.groups,
        )
    elif by:
        raise InputError("No row is left to compare by group: pass rows that the model was not trained on.")
    elif model.manifest.figures is not None:
        figures = model.manifest.figures
        click.echo("No row is left, so these are the held-out figures from its training.", err=True)
    else:
        raise InputError("No row is left to measure the model on.")
    if as_json:
        whole = (GroupedFigures(**dict(figures), by=groups) if by else figures).model_dump(mode="json")
        whole |= {} if cascade is None else {"cascade": cascade.model_dump()}
        click.echo(json.dumps(whole, indent=2, ensure_ascii=False))
        return
    parts = [summary(figures), breakdown(figures), *map(group_tables, groups)]
    if (referral := model.manifest.referral) is not None:
        parts.insert(1, referral_sentence(figures, referral.max_error))
    if cascade is not None:
        parts.insert(1, "\n".join(cascade_sentences(cascade, figures.objective)))
    click.echo("\n\n".join(parts))


def _fresh_rows(model: Model, table: Table, encoded: Encoded) -> Integers:
    """Those that the model did not learn from: on the others it looks better than it is."""
    if (learned := model.trained_on(encoded)) is None:
        click.echo(
            "This model is too old to know its training rows: be sure that none is in this file.", err=True
        )
        return np.arange(len(encoded))
    if learned.any():
        places = [table.place(row) for row in np.flatnonzero(learned)[:_ROWS_NAMED].tolist()]
        click.echo(
            f"{learned.sum():,} of {len(learned):,} rows are among those that the model was trained on, "
            f"and are left out: {', '.join(places)}{', ...' * (int(learned.sum()) > _ROWS_NAMED)}",
            err=True,
        )
    return np.flatnonzero(~learned)


def _truth(model: Model, table: Table, encoded: Encoded, labels: Integers) -> Truth:
    if imputed := sum(map(bool, encoded.warnings)):
        click.echo(f"{imputed:,} of {len(encoded):,} rows have a missing or unseen value.", err=True)
    group = model.manifest.table_schema.group
    group = group and table.find(group)
    groups = groups_of(Values(table, table.names.index(group))) if group else None
    return Truth(
        labels=np.where(labels == UNSEEN, len(model.classes), labels),
        classes=model.classes,
        objective=model.manifest.objective,
        groups=with_copies(encoded, groups),
    )


def _labelled_rows(table: Table, schema: Schema, target: str | None) -> tuple[Table, Integers]:
    """The rows whose target is not blank, and the class of each, or UNSEEN."""
    if (target := target or schema.target) is None:
        raise InputError(
            "The model was trained with no target: name the column of true labels with --target."
        )
    values, finder = (
        Values(table, table.names.index(table.resolve(target))),
        ClassFinder(schema.classes, schema.missing),
    )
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
