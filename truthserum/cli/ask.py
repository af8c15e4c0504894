"""`truthserum ask`."""

import asyncio
from contextlib import aclosing, closing
from pathlib import Path

import click

from truthserum.asking.journal import Journal
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.runs import Run
from truthserum.asking.table import VoteSheet
from truthserum.cli.jury_options import JURY_PATH, spend_limit_option
from truthserum.cli.progress import on_standard_error
from truthserum.cli.table_options import TABLE_PATH, table_options
from truthserum.parsing import counted
from truthserum.parsing.companions import COMPANIONS, companion_name
from truthserum.tables import ReadOptions, open_writer, read_table
from truthserum.tables.source import STANDARD_STREAM
from truthserum.tables.writer import check_output


@click.command()
@click.argument("items", type=TABLE_PATH)
@click.option("--jury", "jury_path", type=JURY_PATH, required=True, help="Whom to ask, and what.")
@click.option(
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The .csv, .tsv or .parquet file to write. Each answer is also kept in FILE.journal.",
)
@spend_limit_option
@table_options
def ask(
    items: Path, jury_path: Path, output: Path, spend_limit: float | None, read_options: ReadOptions
) -> None:
    """Put each row of ITEMS to every voter of a jury file, and write the table with their votes.

    The same command goes on where a stopped run left off, and pays for no answer twice.
    """
    if str(output) == STANDARD_STREAM:
        raise click.UsageError("--output must be a file, since the answers are kept beside it.")
    check_output(output, [items, jury_path])
    jury = JuryFile.read(jury_path)
    table = read_table(items, read_options, expected=jury.fields)
    sheet = VoteSheet(jury, table)
    for notice in (*table.notices, *sheet.notices):
        click.echo(notice, err=True)
    with closing(Journal(output)) as journal:
        run = Run(jury, journal, spend_limit)
        asyncio.run(_fill(sheet, run))
        for line in run.abstentions():
            click.echo(line, err=True)
        spent = run.spent_in_all()
        if not sheet.votes:
            why = run.stopped or "No voter gave a vote."
            raise click.ClickException(f"{why} Nothing was written. {spent}")
        if (old := journal.set_aside_other_output()) is not None:
            click.echo(f"{output} was edited or made by something else, so it is kept as {old}.", err=True)
        numbers = {companion_name(voter, companion) for voter in jury.voters for companion in COMPANIONS}
        types = {name: float if name in numbers else str for name in sheet.columns}
        with open_writer(output, types) as write:
            write(sheet.columns)
        journal.note_output()
    click.echo(f"Wrote {counted(sheet.votes, 'vote')} on {counted(len(table), 'item')} to {output}. {spent}")
    if run.stopped:
        raise click.ClickException(f"{run.stopped} The table is not complete: run again to go on from here.")
    if run.unanswered:
        click.echo(f"Run this again to ask for the {counted(run.unanswered, 'answer')} that did not come.")


async def _fill(sheet: VoteSheet, run: Run) -> None:
    with on_standard_error() as progress:
        async with aclosing(run):
            run.stop_on_signals(asyncio.get_running_loop())
            await sheet.fill(run, lambda done, total: progress("Items", done, total, run.spent_so_far()))
