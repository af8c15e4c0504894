"""Fair samples of recorded decisions, the same each time."""

from collections.abc import Iterator, Sequence

from truthserum_service.audit.reading import Filters, Stored, fetch, ids_of
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions


def draws_below(database: Database, source: Source, filters: Filters, limit: int) -> dict[str, int]:
    """By id. This reads an index alone."""
    query = ids_of(source.key, [*filters.on_decisions(), *filters.before(), decisions.c.draw < limit])
    with database.reading() as connection:
        return dict(connection.execute(query.add_columns(decisions.c.draw)).all())


def records_of(database: Database, ids: Sequence[str]) -> Iterator[list[Stored]]:
    with database.reading() as connection:
        yield from filter(None, fetch(connection, ids))
