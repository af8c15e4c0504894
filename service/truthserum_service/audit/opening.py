"""From an audit URL to its database."""

from sqlalchemy import URL, exc, make_url

from truthserum.errors import InputError
from truthserum_service.audit.format_1 import move_batch
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.sqlite import Sqlite

_POSTGRESQL = ("postgresql://", "postgres://", "postgresql+psycopg://")


def open_database(url: str, *, serving: bool = False) -> Database:
    """The database that `--audit-url` names. Nothing connects until it is first used.

    When `serving`, every statement has a deadline. A command takes as long as its work does.
    """
    if url.startswith(_POSTGRESQL):
        from truthserum_service.audit.store.postgresql import Postgresql

        return Postgresql(url, move_batch, serving=serving)
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:") and not parsed.host:
        return Sqlite(parsed, move_batch, serving=serving)
    # The URL may hold a password, so it is not repeated.
    raise InputError("The audit URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.")
