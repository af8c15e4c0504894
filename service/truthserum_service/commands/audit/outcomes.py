"""`truthserum audit outcomes`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click
from pydantic import ValidationError

from truthserum.api.audit import Outcome
from truthserum.arrays import in_chunks
from truthserum.cli.table_options import TABLE_PATH, table_options
from truthserum.errors import InputError
from truthserum.parsing import CellError, listed, shown
from truthserum.parsing.words import text_of
from truthserum.tables import ReadOptions, Table, read_table
from truthserum_service.audit.outcome_history import BATCH_ROWS, write_outcomes
from truthserum_service.audit.outcomes import match_outcomes
from truthserum_service.audit.reading import Filters, list_sources
from truthserum_service.audit.sources import Source
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import open_store, sources_of


@click.command()
@click.argument("file", type=TABLE_PATH)
@click.option("--model", metavar="NAME", help="Whose refs they are, if the file has no `model` column.")
@click.option("--ref", "ref_column", metavar="COLUMN", help="The column of refs, if it is not `ref`.")
@click.option(
    "--label", "label_column", metavar="COLUMN", help="The column of true labels, if it is not `label`."
)
@click.option("--key-name", metavar="NAME", help="Whose refs they are, if several API keys have used them.")
@audit_url_option
@table_options
def outcomes(
    file: Path,
    model: str | None,
    ref_column: str | None,
    label_column: str | None,
    key_name: str | None,
    audit_url: str,
    read_options: ReadOptions,
) -> None:
    """Record true labels from a table that names each decision by its `ref`, or else by its `id`."""
    database, table = open_store(audit_url), read_table(file, read_options)
    sources = sources_of(database, model) if model else list_sources(database, Filters())
    rows, given = _outcomes(table, sources, model, ref_column, label_column, key_name)
    written = datetime.fromtimestamp(file.stat().st_mtime, UTC) if file.is_file() else None
    matched = match_outcomes(database, given, None, written=written)
    for detail in matched.invalid[:1]:
        raise InputError(f"{table.place(rows[detail.row or 0])}: {detail.message} Nothing was recorded.")
    ids, recorded, corrected = sorted(matched.reports), 0, 0
    # Short transactions let the server write in between. Loading a file again changes nothing.
    for chunk in in_chunks(len(ids), BATCH_ROWS):
        reply = write_outcomes(database, {id: matched.reports[id] for id in ids[chunk]}, None)
        recorded, corrected = recorded + reply.recorded, corrected + reply.corrected
    for detail in matched.unknown:
        click.echo(f"{table.place(rows[detail.row or 0])}: {detail.message}")
    click.echo(
        f"Recorded the outcomes of {recorded:,} decisions, {corrected:,} of them corrections. "
        f"{len(matched.unknown):,} rows were not found, and {len(table) - len(rows):,} have no label."
    )
    if given and not recorded:
        raise SystemExit(1)


def _outcomes(
    table: Table,
    sources: Sequence[Source],
    model: str | None,
    ref: str | None,
    label: str | None,
    key_name: str | None,
) -> tuple[list[int], list[Outcome]]:
    """The rows that have a label, and their outcomes."""
    targets = [source.trained.table_schema.target for source in sources if source.training]
    usual = ["label", "outcome", *filter(None, targets)]
    if label is None and all(map(table.find, ("label", "confidence", "overturned"))):
        raise InputError(
            f"{table.source} was written by `predict`, so `label` is the model's own answer: "
            "name the true labels with --label."
        )
    if label is None and len(present := set(filter(None, map(table.find, usual)))) > 1:
        raise InputError(f"{table.source} has {listed(sorted(present))}: name the true labels with --label.")
    label = _column(table, label, usual, "true labels", "--label")
    key = _column(table, ref, ["ref", "id", "decision_id"], "refs", "--ref")
    field = "ref" if ref or key == table.find("ref") else "id"
    columns, fixed = {"label": label, field: key}, {"key_name": key_name}
    if field == "ref" and model is None and (own := table.find("model")):
        columns["model"] = own
    elif field == "ref":
        if len(names := sorted({source.model for source in sources if source.model})) != 1:
            raise InputError(
                f"Say whose refs they are with --model: the store has {', '.join(names) or 'none'}."
            )
        fixed["model"] = names[0]
    rows, found = [], []
    for row, cells in enumerate(
        zip(*(table.column(name).tolist() for name in columns.values()), strict=True)
    ):
        try:
            fields = dict(zip(columns, map(text_of, cells), strict=True))
            if fields["label"]:
                found.append(Outcome.model_validate(fields | fixed))
                rows.append(row)
        except (CellError, ValidationError):
            raise InputError(f"{table.place(row)} cannot name a decision: {shown(cells[1:])}.") from None
    return rows, found


def _column(table: Table, given: str | None, usual: Sequence[str], what: str, flag: str) -> str:
    if found := table.resolve(given) if given else next(filter(None, map(table.find, usual)), None):
        return found
    raise InputError(f"{table.source} has no column {usual[0]!r}: name the column of {what} with {flag}.")
