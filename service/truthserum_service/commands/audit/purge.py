"""`truthserum audit purge`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import click

from truthserum.errors import InputError
from truthserum.parsing import counted
from truthserum_service.audit.ids import first_id_at, is_id
from truthserum_service.audit.purge import InputSearch, matching, purge_decisions, purged_before
from truthserum_service.audit.store.tables import decisions
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import open_store, time_option

_LONGEST_AGE_DAYS = 36_500


@click.command()
@click.option("--older-than", metavar="DAYS", type=click.FloatRange(0, _LONGEST_AGE_DAYS), help="By age.")
@time_option("--before", "By ISO 8601 date or time, in UTC unless it says otherwise.")
@click.option("--id", "ids", metavar="ID", multiple=True, help="By id. May be repeated.")
@click.option(
    "--ref", "refs", metavar="REF", multiple=True, help="By the caller's reference. May be repeated."
)
@click.option(
    "--where", metavar="KEY=VALUE", help="By any key of the input, at any depth. This reads every record."
)
@click.option("--dry-run", is_flag=True, help="Count, and erase nothing.")
@audit_url_option
def purge(
    older_than: float | None,
    before: datetime | None,
    ids: Sequence[str],
    refs: Sequence[str],
    where: str | None,
    dry_run: bool,
    audit_url: str,
) -> None:
    """Erase decisions for good, with their inputs and outcomes, and leave a receipt."""
    if sum([older_than is not None, before is not None, bool(ids), bool(refs), where is not None]) != 1:
        raise InputError(
            "Say what to erase with exactly one of --older-than, --before, --id, --ref and --where."
        )
    if malformed := [id for id in ids if not is_id(id)]:
        raise InputError(f"{malformed[0]!r} is not a decision's id.")
    key, _, value = (where or "").partition("=")
    if where is not None and not (key.strip() and value.strip()):
        raise InputError("Give --where a key and a value, such as applicant_id=1041.")
    if older_than is not None:
        before = datetime.now(UTC) - timedelta(days=older_than)

    database = open_store(audit_url)
    batches: Iterable[Sequence[str]]
    # The receipt keeps `chosen_by`, so it never holds a value.
    if before is not None:
        chosen_by = f"time before {before.isoformat(timespec='seconds')}"
        batches = matching(database, decisions.c.id < first_id_at(before))
    elif ids:
        chosen_by, batches = "id", matching(database, decisions.c.id.in_([id.lower() for id in ids]))
    elif refs:
        chosen_by, batches = "ref", matching(database, decisions.c.ref.in_(refs))
    else:
        chosen_by, batches = f"the input's {key!r}", InputSearch(database, key, value)
    if dry_run:
        click.echo(f"Would erase {counted(sum(map(len, batches)), 'decision')}.")
    else:
        click.echo(f"Erased {counted(purge_decisions(database, batches, chosen_by), 'decision')}.")
    if isinstance(batches, InputSearch):
        _check_search(batches, key, known=purged_before(database, chosen_by))


def _check_search(search: InputSearch, key: str, *, known: bool) -> None:
    """A misspelt key or value must not pass for an erasure. An earlier purge may have taken a `known` key."""
    if search.records and not search.with_key and not known:
        raise InputError(f"No recorded input has the key {key!r}: check its spelling, or use --ref.")
    if search.in_other_case:
        left = counted(search.in_other_case, "decision")
        click.echo(f"That leaves {left} with this value in other capitals, which count.", err=True)
        if not search.found:
            raise SystemExit(1)
