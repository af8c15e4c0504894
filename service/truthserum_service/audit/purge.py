"""Erasing decisions, and all that is kept about them."""

from sqlalchemy import func, select

from truthserum_service.audit.database import Database
from truthserum_service.audit.reading import Condition
from truthserum_service.audit.tables import decisions, idempotency_keys

_BATCH_ROWS = 1000
"""Short transactions let the server write in between."""


def count_decisions(database: Database, condition: Condition) -> int:
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(decisions).where(condition)) or 0


def purge_decisions(database: Database, condition: Condition) -> int:
    """Delete the decisions that match, with their outcomes and idempotency keys, and count them."""
    batch = select(decisions.c.id, decisions.c.idempotency_key).where(condition).limit(_BATCH_ROWS)
    erased = 0
    while True:
        with database.reading() as connection:
            found = connection.execute(batch).all()
        if not found:
            break
        keys = {key for _, key in found if key}
        with database.writing() as connection:
            connection.execute(idempotency_keys.delete().where(idempotency_keys.c.key.in_(keys)))
            doomed = decisions.c.id.in_([id for id, _ in found])
            erased += connection.execute(decisions.delete().where(doomed)).rowcount
    database.scrub()
    return erased
