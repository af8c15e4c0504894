"""`truthserum audit export`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from truthserum.cli.table_options import output_option
from truthserum.errors import InputError
from truthserum.parsing import counted
from truthserum_service.audit.export import export_records
from truthserum_service.audit.reading import Filters
from truthserum_service.audit.store.sqlite import Sqlite
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import (
    model_option,
    open_store,
    since_option,
    sources_of,
    until_option,
)


@click.command()
@model_option
@output_option
@click.option(
    "--labelled/--unlabeled", default=None, help="Only rows with an outcome, or only those without."
)
@click.option("--with-decisions", is_flag=True, help="Add decision_* columns, which `train` leaves out.")
@click.option(
    "--keep",
    metavar="KEY",
    multiple=True,
    help="Add this key of the input, such as an id, as the column kept:KEY, which `train` leaves out.",
)
@since_option
@until_option
@audit_url_option
def export(
    reference: str | None,
    output: Path | None,
    labelled: bool | None,
    with_decisions: bool,
    keep: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    audit_url: str,
) -> None:
    """Write a model's recorded inputs, with outcomes as the target, for `truthserum train`."""
    database = open_store(audit_url)
    sources = sources_of(database, reference, trials=False)
    if len(names := sorted({source.model or "" for source in sources})) > 1:
        raise InputError(f"Each model has its own columns: pass --model with one of {', '.join(names)}.")
    if isinstance(database, Sqlite) and output and output.exists() and output.samefile(database.path):
        raise InputError(f"{output} is the audit store: write the output to another file.")
    filters = Filters(all=True, since=since, until=until)
    rows, with_outcome = export_records(
        database, sources, filters, output, labelled=labelled, with_decisions=with_decisions, keep=keep
    )
    click.echo(f"Exported {counted(rows, 'row')}, {with_outcome:,} of them with an outcome.", err=True)
