"""The audit database, for SQLite and PostgreSQL alike. Any change here needs a migration."""

from functools import cache
from math import ceil

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    ScalarSelect,
    Table,
    Text,
    Uuid,
    literal_column,
    select,
)

REVISION = "0003"
"""The newest migration. Knowing it here spares each start the import of Alembic."""

MOVING = "0001a"
"""The revision of a store whose records are on their way from format 1."""

DRAWS = 2**15
"""Each decision has a random `draw` below this, so those below any smaller number are a fair sample."""

WITHDRAWN = ""
"""As an outcome's label, which no class has, it says that the decision has no outcome after all."""

_ID = Text().with_variant(Uuid(as_uuid=False), "postgresql")

_ADDED = {"added": True}
"""Marks a column that format 2 lacked. Such columns may be null, and come last but for a body."""

metadata = MetaData()

sources = Table(
    "sources",
    metadata,
    Column("id", _ID, nullable=False),
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("model", Text),
    Column("version", Integer),
    Column("bundle_hash", Text),
    Column("training", Text),
)

templates = Table(
    "templates",
    metadata,
    Column("id", _ID, nullable=False),
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    # The one column that changes. It repeats the newest of `outcomes`, which is what the log covers.
    Column("outcome", Text),
    Column("id", _ID, primary_key=True),
    Column("source", BigInteger, nullable=False),
    Column("key_name", Text),
    Column("request", _ID),
    Column("day", Integer, nullable=False),
    Column("draw", Integer, nullable=False),
    Column("ref", Text),
    Column("label", Text, nullable=False),
    Column("confidence", Double),
    Column("referred", Integer, nullable=False),
    Column("dissent", Text),
    Column("overturned_by", Text),
    Column("proposed_by", Text),
    Column("size", Integer, nullable=False),
    Column("salt", Text, nullable=False),
    Column("template", BigInteger, info=_ADDED),
    Column("body", LargeBinary, nullable=False),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("decision", _ID, nullable=False),
    Column("number", Integer, nullable=False),
    Column("label", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("key_name", Text),
    Column("salt", Text, nullable=False),
    Column("reviewer", Text, info=_ADDED),
    Column("drawn", Text, info=_ADDED),
)

reviews = Table(
    "reviews",
    metadata,
    Column("decision", _ID, primary_key=True),
    Column("source", BigInteger, nullable=False),
    Column("key_name", Text),
    Column("holder", Text),
    Column("offered", Double, nullable=False),
    Column("skipped_by", Text),
)

receipts = Table(
    "receipts",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("purge", _ID, nullable=False),
    Column("chosen_by", Text, nullable=False),
    Column("decisions", Integer, nullable=False),
    Column("outcomes", Integer, nullable=False),
)

log = Table(
    "log",
    metadata,
    Column("lane", Integer, primary_key=True, autoincrement=False),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("hash", LargeBinary, nullable=False),
    Column("entries", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key", Text, primary_key=True),
    Column("request_hash", Text, nullable=False),
    Column("ids", Text, nullable=False),
    Column("request", _ID, index=True),
)

pending_requests = Table(
    "pending_requests",
    metadata,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("expires", Double, nullable=False),
)

write_checks = Table("write_checks", metadata, Column("filler", LargeBinary, nullable=False))

# Queries must word a condition as its index does.
OVERTURNED = decisions.c.overturned_by.is_not(None)
PROPOSED = decisions.c.proposed_by.is_not(None)
REFERRED = decisions.c.referred == literal_column("1")
HAS_OUTCOME = decisions.c.outcome.is_not(None)

TALLIED = ("day", "label", "dissent", "referred", "outcome")
"""All that a scorecard counts. It reads them from their index, in order, and never touches a record."""


def draw_limit(wanted: int, among: int) -> int:
    """Of so many decisions, about `wanted` have a draw below this."""
    return min(DRAWS, ceil(DRAWS * wanted / among))


def newest_outcome(column: ColumnElement[str]) -> ScalarSelect[str]:
    """For a query of `decisions`: this column of each one's last row in `outcomes`."""
    own = select(column).where(outcomes.c.decision == decisions.c.id)
    return own.order_by(outcomes.c.number.desc()).limit(1).scalar_subquery()


@cache
def without_added_columns(table: Table) -> Table:
    """The table as format 2 had it."""
    columns = (Column(column.name, column.type) for column in table.c if column.info != _ADDED)
    return Table(table.name, MetaData(), *columns)


def _index(name: str, columns: tuple[str, ...], where: ColumnElement[bool] | None = None) -> None:
    Index(f"decisions_{name}", *decisions.c[columns], sqlite_where=where, postgresql_where=where)


_index("source", ("source", "id", "draw", "label", "confidence"))
_index("tally", ("source", *TALLIED))
# Most decisions are in no partial index, so these cost writing little.
_index("ref", ("ref", "id"), decisions.c.ref.is_not(None))
_index("overturned", ("source", "id", "overturned_by"), OVERTURNED)
_index("proposed", ("source", "id", "proposed_by"), PROPOSED)
_index("referred", ("source", "id"), REFERRED)
_index("outcome", ("source", "id"), HAS_OUTCOME)
Index("outcomes_decision", outcomes.c.decision, outcomes.c.number, unique=True)
