"""`truthserum aggregate`."""

import csv
from pathlib import Path

import click

from truthserum.aggregation.files import VoteColumns, read_votes
from truthserum.aggregation.results import Accuracy, accuracies, result_columns, results_of
from truthserum.cells import listed
from truthserum.cells.words import spelling_of
from truthserum.cli.table_options import TABLE_PATH, output_option, table_options
from truthserum.rules import RULE_TITLES
from truthserum.tables import ReadOptions, open_writer, read_table
from truthserum.tables.source import STANDARD_STREAM


def _labels(_context: click.Context, _option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    rows = csv.reader((text.replace("\n", " ").replace("\r", " ") for text in lists), skipinitialspace=True)
    return [label for row in rows for cell in row if (label := spelling_of(cell))]


def _expected(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    found = [pair.rpartition("=") for pair in pairs]
    if not all(label.strip() and column for label, _, column in found):
        raise click.BadParameter("write LABEL=COLUMN, where COLUMN is the share expected to vote for LABEL.")
    return {label: column for label, _, column in found}


@click.command()
@click.argument("votes", type=TABLE_PATH)
@output_option
@click.option("--item", metavar="COLUMN", default="item", help="What was voted on.")
@click.option("--voter", metavar="COLUMN", default="voter", help="Who voted.")
@click.option("--vote", metavar="COLUMN", default="vote", help="The label chosen; blank to abstain.")
@click.option("--agreement", metavar="COLUMN", help="The share expected to agree.  [default: agreement]")
@click.option(
    "--expected",
    metavar="LABEL=COLUMN",
    multiple=True,
    callback=_expected,
    help="The share expected to vote for a label. May be repeated.  [default: LABEL=expected_LABEL]",
)
@click.option(
    "--labels",
    metavar="LABEL,...",
    multiple=True,
    callback=_labels,
    help="Labels to count though nobody voted for them. A tie goes to the first.",
)
@click.option("--truth", metavar="COLUMN", help="True labels, to measure accuracy on.  [default: truth]")
@table_options
def aggregate(
    votes: Path,
    *,
    output: Path | None,
    item: str,
    voter: str,
    vote: str,
    agreement: str | None,
    expected: dict[str, str],
    labels: list[str],
    truth: str | None,
    read_options: ReadOptions,
) -> None:
    """Decide items from votes with stated beliefs, with no model.

    VOTES has one row for each vote, and may be - for standard input.
    """
    table = read_table(votes, read_options, expected=[item, voter, vote])
    names = VoteColumns(
        item=item, voter=voter, vote=vote, agreement=agreement, expected=expected, truth=truth
    )
    file = read_votes(table, names, labels)
    results = results_of(file)
    columns = result_columns(file, results)
    with open_writer(
        output, {name: type(cells[0]) for name, cells in columns.items()}, inputs=[votes]
    ) as write:
        write(columns)
    summary = (
        f"Items: {len(file.items):,}, of which {sum(columns['overturned']):,} overturned. "
        f"Labels: {listed(file.statements.labels)}."
    )
    click.echo("\n".join([*table.notices, summary]), err=True)
    for rule, accuracy in accuracies(results, file.truth).items():
        if accuracy.items:
            # Standard output is the table's, unless that went to a file.
            click.echo(f"{RULE_TITLES[rule]}: {_worded(accuracy)}", err=str(output or "-") == STANDARD_STREAM)


def _worded(accuracy: Accuracy) -> str:
    items, ties = accuracy.items, accuracy.ties
    shared = (
        f"; {round(accuracy.shared, 2):,.10g} ({accuracy.shared / items:.1%}) "
        f"with {ties:,} tie{'s' * (ties > 1)} shared out"
    )
    return (
        f"accuracy {accuracy.right / items:.1%}, {accuracy.right:,} of {items:,} right{shared * (ties > 0)}."
    )
