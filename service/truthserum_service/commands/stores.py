"""What `promote` and the `audit` commands share: their options, and finding the store and its sources."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from truthserum.bundles.repository import parse_reference
from truthserum.errors import NotFoundError
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.reading import Filters, list_sources
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.sqlite import Sqlite


def time_option(flag: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="TIME", type=datetime.fromisoformat, help=help)


model_option = click.option(
    "--model",
    "reference",
    metavar="NAME[:VERSION]",
    help="Whose decisions. With no version, every version's.",
)
since_option = time_option("--since", "From this ISO 8601 date or time, in UTC unless it says otherwise.")
until_option = time_option("--until", "Before this date or time.")


def open_store(url: str) -> Database:
    database = open_database(url)
    click.get_current_context().call_on_close(database.close)
    if isinstance(database, Sqlite) and not database.path.is_file():
        raise NotFoundError(f"There is no audit store at {database.path}: pass the server's --audit-url.")
    # In the wrong database, a purge would erase nothing and a verification would pass.
    if not database.is_store():
        raise NotFoundError("That database holds no audit store: pass the server's --audit-url.")
    return database


def sources_of(database: Database, reference: str | None, *, trials: bool = True) -> list[Source]:
    """Without `trials`, what a version decided while it was staged is left out."""
    name, version = (None, None) if reference is None else parse_reference(reference)
    found = [
        source for source in list_sources(database, Filters(model=name, version=version)) if source.model
    ]
    if not (sources := [source for source in found if trials or not source.trial]):
        but = ", except for trial requests to a staged version" if found else ""
        raise NotFoundError(f"The audit store has no decision by {reference or 'any model'}{but}.")
    return sources
