"""From an audit URL to its database."""

from sqlalchemy import URL, exc, make_url

from truthserum.errors import InputError
from truthserum_service.audit.database import Database
from truthserum_service.audit.postgresql import Postgresql
from truthserum_service.audit.sqlite import Sqlite


def open_database(url: str) -> Database:
    """The database that `--audit-url` names. Nothing connects until it is first used."""
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:") and not parsed.host:
        return Sqlite(parsed)
    if parsed.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgresql(parsed)
    # The URL may hold a password, so it is not repeated.
    raise InputError("The audit URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.")
