"""`truthserum audit replay`."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import click

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import models_option
from truthserum.errors import BundleError
from truthserum.inference.model import Model
from truthserum.parsing import counted
from truthserum_service.audit.reading import Filters, walk_records
from truthserum_service.audit.scoring.replay import Replayed, replay
from truthserum_service.audit.sources import Source
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import (
    model_option,
    open_store,
    since_option,
    sources_of,
    until_option,
)


@click.command("replay")
@model_option
@click.option(
    "--on", metavar="NAME[:VERSION]", help="Decide on this bundle, and list the labels that would change."
)
@since_option
@until_option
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
    database, filters = open_store(audit_url), Filters(all=True, since=since, until=until)

    def replay_all(source: Source, model: Model) -> Iterator[Replayed]:
        for batch in walk_records(database, source, filters):
            yield from replay(model, batch)

    if on is not None:
        name, version = parse_reference(on)
        model = Model.load(repository.folder(name, version := repository.resolve(name, version)))
        sources = sources_of(database, reference or name)
        if model.manifest.format_version == 1:
            click.echo(f"{on} is too old to know its training rows, so its figures may count some.", err=True)
        _preview((row for source in sources for row in replay_all(source, model)), f"{name}:{version}")
        return

    failed = False
    for source in sources_of(database, reference):
        if next(walk_records(database, source, filters), None) is None:
            continue
        try:
            failed |= _check(replay_all(source, _own_bundle(repository, source)), source)
        except BundleError as error:
            failed = True
            click.echo(f"{source.model}:{source.version}: not replayed. {error.message}")
    if failed:
        raise SystemExit(1)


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
    click.echo(
        f"{source.model}:{source.version}: {counted(total, 'decision')} replayed, {different:,} differ."
    )
    return different > 0


def _preview(replayed: Iterator[Replayed], bundle: str) -> None:
    counts: Counter[str] = Counter()
    for row in replayed:
        counts.update(all=1, trained_on=row.trained_on)
        if row.label is None:
            counts["refused"] += 1
            click.echo(f"{row.id}  {row.differences[0]}")
        elif row.label != row.recorded_label:
            counts["changed"] += 1
            note = "" if row.outcome is None else f"  (outcome {row.outcome!r})"
            if row.trained_on:
                note += "  (trained on)"
            else:
                counts.update(fixed=row.outcome == row.label, broken=row.outcome == row.recorded_label)
            click.echo(f"{row.id}  {row.recorded_label!r} -> {row.label!r}{note}")
    if counts["trained_on"]:
        click.echo(
            f"{bundle} was trained on {counts['trained_on']:,} of these inputs, "
            "which are left out of what it would fix and break."
        )
    click.echo(
        f"{bundle} would change {counts['changed']:,} of {counts['all']:,} labels, "
        f"and refuse {counts['refused']:,} inputs. "
        f"By the outcomes known, it would fix {counts['fixed']:,} and break {counts['broken']:,}."
    )
