"""`truthserum audit export`, `replay` and `purge`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import models_option
from truthserum.cli.table_options import output_option
from truthserum.errors import BundleError, InputError, NotFoundError
from truthserum.inference.model import Model
from truthserum_service.audit.database import Database
from truthserum_service.audit.export import export_records
from truthserum_service.audit.ids import first_id_at, is_id
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.purge import count_decisions, purge_decisions
from truthserum_service.audit.reading import Filters, list_sources, walk_records
from truthserum_service.audit.replay import Replayed, replay
from truthserum_service.audit.sqlite import Sqlite
from truthserum_service.audit.tables import decisions
from truthserum_service.audit.writing import Source
from truthserum_service.commands.options import audit_url_option

_LONGEST_AGE_DAYS = 36_500


def _time_option(flag: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="TIME", type=datetime.fromisoformat, help=help)


_model_option = click.option(
    "--model",
    "reference",
    metavar="NAME[:VERSION]",
    help="Whose decisions. With no version, every version's.",
)
_since_option = _time_option("--since", "From this ISO 8601 date or time, in UTC unless it says otherwise.")
_until_option = _time_option("--until", "Before this date or time.")


@click.group()
def audit() -> None:
    """Export, replay or erase recorded decisions."""


@audit.command()
@_model_option
@output_option
@click.option(
    "--labelled/--unlabeled", default=None, help="Only rows with an outcome, or only those without."
)
@click.option("--with-decisions", is_flag=True, help="Add decision_* columns, which must not be trained on.")
@_since_option
@_until_option
@audit_url_option
def export(
    reference: str | None,
    output: Path | None,
    labelled: bool | None,
    with_decisions: bool,
    since: datetime | None,
    until: datetime | None,
    audit_url: str,
) -> None:
    """Write a model's recorded inputs, with outcomes as the target, for `truthserum train`."""
    database = _open(audit_url)
    sources = _sources(database, reference)
    if len(names := sorted({source.model or "" for source in sources})) > 1:
        raise InputError(f"Each model has its own columns: pass --model with one of {', '.join(names)}.")
    if isinstance(database, Sqlite) and output and output.exists() and output.samefile(database.path):
        raise InputError(f"{output} is the audit store: write the output to another file.")
    filters = Filters(all=True, since=since, until=until)
    rows, with_outcome = export_records(
        database, sources, filters, output, labelled=labelled, with_decisions=with_decisions
    )
    click.echo(f"Exported {rows:,} rows, {with_outcome:,} of them with an outcome.", err=True)


@audit.command("replay")
@_model_option
@click.option(
    "--on", metavar="NAME[:VERSION]", help="Decide on this bundle, and list the labels that would change."
)
@_since_option
@_until_option
@models_option
@audit_url_option
def replay_command(
    reference: str | None,
    on: str | None,
    since: datetime | None,
    until: datetime | None,
    repository: Repository,
    audit_url: str,
) -> None:
    """Decide recorded inputs again. On their own bundles, any difference is listed and exits with 1."""
    database, filters = _open(audit_url), Filters(all=True, since=since, until=until)

    def replay_all(source: Source, model: Model) -> Iterator[Replayed]:
        for batch in walk_records(database, source, filters):
            yield from replay(model, batch)

    if on is not None:
        name, version = parse_reference(on)
        model = Model.load(repository.folder(name, version := repository.resolve(name, version)))
        sources = _sources(database, reference or name)
        _preview((row for source in sources for row in replay_all(source, model)), f"{name}:{version}")
        return

    failed = False
    for source in _sources(database, reference):
        if next(walk_records(database, source, filters), None) is None:
            continue
        try:
            failed |= _check(replay_all(source, _own_bundle(repository, source)), source)
        except BundleError as error:
            failed = True
            click.echo(f"{source.model}:{source.version}: not replayed. {error.message}")
    if failed:
        raise SystemExit(1)


@audit.command()
@click.option("--older-than", metavar="DAYS", type=click.FloatRange(0, _LONGEST_AGE_DAYS), help="By age.")
@_time_option("--before", "By ISO 8601 date or time, in UTC unless it says otherwise.")
@click.option("--id", "ids", metavar="ID", multiple=True, help="By id. May be repeated.")
@click.option(
    "--ref", "refs", metavar="REF", multiple=True, help="By the caller's reference. May be repeated."
)
@click.option("--dry-run", is_flag=True, help="Count, and erase nothing.")
@audit_url_option
def purge(
    older_than: float | None,
    before: datetime | None,
    ids: Sequence[str],
    refs: Sequence[str],
    dry_run: bool,
    audit_url: str,
) -> None:
    """Erase decisions for good, with their inputs, outcomes and idempotency keys."""
    if sum([older_than is not None, before is not None, bool(ids), bool(refs)]) != 1:
        raise InputError("Say what to erase with exactly one of --older-than, --before, --id and --ref.")
    if malformed := [id for id in ids if not is_id(id)]:
        raise InputError(f"{malformed[0]!r} is not a decision's id.")
    if older_than is not None:
        before = datetime.now(UTC) - timedelta(days=older_than)
    if before is not None:
        condition = decisions.c.id < first_id_at(before)
    else:
        condition = decisions.c.id.in_([id.lower() for id in ids]) if ids else decisions.c.ref.in_(refs)
    database = _open(audit_url)
    if dry_run:
        click.echo(f"Would erase {count_decisions(database, condition):,} decisions.")
    else:
        click.echo(f"Erased {purge_decisions(database, condition):,} decisions.")


def _open(url: str) -> Database:
    database = open_database(url)
    click.get_current_context().call_on_close(database.close)
    if isinstance(database, Sqlite) and not database.path.is_file():
        raise NotFoundError(f"There is no audit store at {database.path}: pass the server's --audit-url.")
    return database


def _sources(database: Database, reference: str | None) -> list[Source]:
    name, version = (None, None) if reference is None else parse_reference(reference)
    found = list_sources(database, Filters(model=name, version=version))
    if not (sources := [source for source in found if source.kind == "predict"]):
        raise NotFoundError(f"The audit store has no decision by {reference or 'any model'}.")
    return sources


def _own_bundle(repository: Repository, source: Source) -> Model:
    folder = repository.folder(source.model or "", source.version or 0)
    model = Model.load(folder)
    if model.hash != source.bundle_hash:
        raise BundleError(f"{folder} is not the bundle that made these decisions: its hash differs.")
    return model


def _check(replayed: Iterator[Replayed], source: Source) -> bool:
    """List the differences, and say whether there were any."""
    total = different = 0
    for row in replayed:
        total += 1
        if row.differences:
            different += 1
            click.echo(f"{row.id}  {'; '.join(row.differences)}")
    click.echo(f"{source.model}:{source.version}: {total:,} decisions replayed, {different:,} differ.")
    return different > 0


def _preview(replayed: Iterator[Replayed], bundle: str) -> None:
    counts: Counter[str] = Counter()
    for row in replayed:
        counts["all"] += 1
        if row.label is None:
            counts["refused"] += 1
            click.echo(f"{row.id}  {row.differences[0]}")
        elif row.label != row.recorded_label:
            counts.update(changed=1, fixed=row.outcome == row.label, broken=row.outcome == row.recorded_label)
            outcome = "" if row.outcome is None else f"  (outcome {row.outcome!r})"
            click.echo(f"{row.id}  {row.recorded_label!r} -> {row.label!r}{outcome}")
    click.echo(
        f"{bundle} would change {counts['changed']:,} of {counts['all']:,} labels, "
        f"and refuse {counts['refused']:,} inputs. "
        f"By the outcomes known, it would fix {counts['fixed']:,} and break {counts['broken']:,}."
    )
