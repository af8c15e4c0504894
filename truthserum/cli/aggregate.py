"""`truthserum aggregate`."""

import csv
from pathlib import Path

import click

from truthserum.aggregation.files import VoteColumns, read_votes
from truthserum.aggregation.jury.model import UNMEASURED
from truthserum.aggregation.results import Accuracy, accuracies, result_columns, results_of
from truthserum.aggregation.verdicts import VOTER_COLUMNS, Verdicts, verdicts_of
from truthserum.cli.table_options import TABLE_PATH, output_option, table_options
from truthserum.parsing import listed, shown
from truthserum.parsing.words import spelling_of
from truthserum.rules import RULE_TITLES
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import ReadOptions, open_writer, read_table
from truthserum.tables.source import STANDARD_STREAM
from truthserum.tables.writer import check_output

_MOST_LISTED = 40
_MEASURED = "An item that has a true label was decided without it, so the accuracy below is held out."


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
@click.option("--truth", metavar="COLUMN", help="True labels, for any of the items.  [default: truth]")
@click.option(
    "--reliability",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv, .tsv or .parquet file to write each voter's reliability to.",
)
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
    reliability: Path | None,
    read_options: ReadOptions,
) -> None:
    """Decide items from their votes, with no model.

    VOTES has one row for each vote, and may be - for standard input. With stated beliefs, the surprisingly
    popular rule decides. Without them, how far to trust each voter is learned from the votes and any truth.
    """
    _check_outputs(votes, output, reliability)
    table = read_table(votes, read_options, expected=[item, voter, vote])
    names = VoteColumns(
        item=item, voter=voter, vote=vote, agreement=agreement, expected=expected, truth=truth
    )
    file = read_votes(table, names, labels)
    if file.has_beliefs and reliability is not None:
        raise click.UsageError("--reliability is learned from votes alone, and this file states beliefs.")
    if file.has_beliefs:
        results = results_of(file)
        columns, measured, of_voters = result_columns(file, results), accuracies(results, file.truth), []
    else:
        verdicts = verdicts_of(file)
        columns, measured, of_voters = verdicts.item_columns(), verdicts.accuracies(), _of_voters(verdicts)
        if reliability is not None:
            with open_writer(reliability, VOTER_COLUMNS, inputs=[votes]) as write:
                write(verdicts.voter_columns())
    types = {name: str if name == "truth" else type(cells[0]) for name, cells in columns.items()}
    with open_writer(output, types, inputs=[votes]) as write:
        write(columns)
    summary = (
        f"Items: {len(file.items):,}, of which {sum(columns['overturned']):,} overturned. "
        f"Labels: {listed(file.statements.labels)}."
    )
    click.echo("\n".join([*table.notices, summary, *of_voters]), err=True)
    for rule, accuracy in measured.items():
        if accuracy.items:
            # Standard output is the table's, unless that went to a file.
            click.echo(f"{RULE_TITLES[rule]}: {_worded(accuracy)}", err=str(output or "-") == STANDARD_STREAM)


def _check_outputs(votes: Path, output: Path | None, reliability: Path | None) -> None:
    for path in (output, reliability):
        check_output(path, [votes])
    if reliability is not None and reliability.resolve() == (output or Path(STANDARD_STREAM)).resolve():
        raise click.UsageError("The items and --reliability are two tables: write them to different files.")


def _of_voters(verdicts: Verdicts) -> list[str]:
    columns = verdicts.voter_columns()
    voters = list(zip(columns["voter"], columns["votes"], columns["reliability"], strict=True))
    lines = ["Reliability, the estimated share of a voter's votes that are right:"]
    for name, cast, share in voters[:_MOST_LISTED]:
        lines.append(
            f"  {share:6.1%}  {shown(name)}, {cast:,} vote{'s' * (cast != 1)}"
            if cast
            else f"       -  {shown(name)}, no votes"
        )
    if voters[_MOST_LISTED:]:
        lines.append(f"  and {len(voters) - _MOST_LISTED:,} more; --reliability FILE lists every voter.")
    for group in verdicts.jury.copies.groups[:_MOST_LISTED]:
        lines.append(
            f"Near copies, which share their say: {listed([verdicts.voters[one] for one in group])}."
        )
    labelled = int((verdicts.file.truth != ABSTAIN).sum())
    return [*lines, _MEASURED if labelled else UNMEASURED]


def _worded(accuracy: Accuracy) -> str:
    items, ties = accuracy.items, accuracy.ties
    shared = (
        f"; {round(accuracy.shared, 2):,.10g} ({accuracy.shared / items:.1%}) "
        f"with {ties:,} tie{'s' * (ties > 1)} shared out"
    )
    return (
        f"accuracy {accuracy.right / items:.1%}, {accuracy.right:,} of {items:,} right{shared * (ties > 0)}."
    )
