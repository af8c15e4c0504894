"""`truthserum aggregate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from truthserum.aggregation.columns import VoteColumns
from truthserum.aggregation.running import Columns, aggregate_tables
from truthserum.aggregation.wording import account_lines, figure_lines, reading_lines
from truthserum.cli.table_options import TABLE_PATH, labels_option, output_option, table_options
from truthserum.measures.objective import OBJECTIVES, ObjectiveName
from truthserum.tables import ReadOptions, open_writer, read_table
from truthserum.tables.source import STANDARD_STREAM
from truthserum.tables.writer import check_output


def _expected(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    found = [pair.rpartition("=") for pair in pairs]
    if not all(label.strip() and column for label, _, column in found):
        raise click.BadParameter("write LABEL=COLUMN, where COLUMN is the share expected to vote for LABEL.")
    return {label: column for label, _, column in found}


@click.command()
@click.argument("files", metavar="VOTES...", type=TABLE_PATH, nargs=-1, required=True)
@output_option
@click.option("--item", metavar="COLUMN,...", help="What was voted on.  [default: item]")
@click.option("--voter", metavar="COLUMN", default="voter", help="Who voted.")
@click.option("--vote", metavar="COLUMN", default="vote", help="The label chosen; blank to abstain.")
@click.option(
    "--votes",
    metavar="NAME_OR_PATTERN,...",
    multiple=True,
    help="In place of those two: the columns, such as 'gpt-*', that each hold one voter's votes.",
)
@click.option("--agreement", metavar="COLUMN", help="The share expected to agree.  [default: agreement]")
@click.option(
    "--expected",
    metavar="LABEL=COLUMN",
    multiple=True,
    callback=_expected,
    help="The share expected to vote for a label. May be repeated.  [default: LABEL=expected_LABEL]",
)
@labels_option
@click.option("--truth", metavar="COLUMN", help="True labels, for any of the items.  [default: truth]")
@click.option(
    "--objective",
    type=click.Choice(OBJECTIVES),
    default="accuracy",
    help="What to get right. With distance, labels are grades, and a mistake costs their difference.",
)
@click.option(
    "--pick",
    metavar="N",
    type=click.IntRange(1),
    help="Mark N items, drawn at random, for a person to give their true labels.",
)
@click.option("--by", metavar="COLUMN", help="Give the true shares in each group, and their differences.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON. Needs --output.")
@click.option(
    "--reliability",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv, .tsv or .parquet file to write each voter's reliability to.",
)
@table_options
def aggregate(
    files: tuple[Path, ...],
    *,
    output: Path | None,
    labels: list[str],
    objective: ObjectiveName,
    pick: int | None,
    as_json: bool,
    reliability: Path | None,
    read_options: ReadOptions,
    **names: Any,
) -> None:
    """Decide items from their votes, with no model.

    VOTES are files of votes or of true labels, or - for standard input. With stated beliefs, the surprisingly
    popular rule decides. Without them, how far to trust each voter is learned from the votes and any truth.
    """
    table_is_printed = str(output or STANDARD_STREAM) == STANDARD_STREAM
    if as_json and table_is_printed:
        raise click.UsageError("--json prints the figures, so the table needs a file: pass --output.")
    for path in (output, reliability):
        check_output(path, files)
    if reliability is not None and reliability.resolve() == (output or Path(STANDARD_STREAM)).resolve():
        raise click.UsageError("The items and --reliability are two tables: write them to different files.")
    columns = VoteColumns(**names)
    tables = [read_table(path, read_options, expected=columns.names) for path in files]
    result = aggregate_tables(tables, columns, labels=labels, objective=objective, pick=pick)
    if reliability is not None:
        _write(reliability, result.voter_columns(), files)
    _write(output, result.item_columns(), files)
    click.echo("\n".join([*reading_lines(result), *account_lines(result)]), err=True)
    for line in [result.summary.model_dump_json(indent=2)] if as_json else figure_lines(result.summary):
        click.echo(line, err=table_is_printed)


def _write(path: Path | None, columns: Columns, inputs: Sequence[Path]) -> None:
    with open_writer(path, {name: kind for name, (kind, _) in columns.items()}, inputs=inputs) as write:
        write({name: cells for name, (_, cells) in columns.items()})
