"""The audit database, for SQLite and PostgreSQL alike. Any change here needs a migration."""

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    Uuid,
)

from truthserum.rules import OVERTURNERS, RULES

REVISION = "0001"
"""The newest migration. Knowing it here spares each start the import of Alembic."""

_ID = Text().with_variant(Uuid(as_uuid=False), "postgresql")
_TIME = DateTime(timezone=True)

metadata = MetaData()

sources = Table(
    "sources",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("model", Text),
    Column("version", Integer),
    Column("bundle_hash", Text),
    Column("training", Text),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("time", _TIME, nullable=False),
    Column("source", BigInteger, nullable=False),
    Column("key_name", Text),
    Column("idempotency_key", Text),
    Column("ref", Text),
    Column("label", Text, nullable=False),
    Column("overturned_by", Text),
    Column("majority", Text, nullable=False),
    *(Column(overturner, Text) for overturner in OVERTURNERS),
    *(Column(f"{rule}_proposed", Text) for rule in RULES),
    Column("input", Text, nullable=False),
    Column("decision", Text, nullable=False),
    Column("grounds", Text, nullable=False),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("id", _ID, ForeignKey(decisions.c.id, ondelete="CASCADE"), primary_key=True),
    Column("label", Text, nullable=False),
    Column("time", _TIME, nullable=False),
    Column("key_name", Text),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key", Text, primary_key=True),
    Column("request_hash", Text, nullable=False),
    Column("ids", Text, nullable=False),
)

write_checks = Table("write_checks", metadata, Column("filler", LargeBinary, nullable=False))

OVERTURNED = decisions.c.overturned_by.is_not(None)


def against_majority(column: str) -> ColumnElement[bool]:
    """Queries must word a condition as its index does."""
    return decisions.c[column] != decisions.c.majority


def _partial_index(name: str, leader: str, condition: ColumnElement[bool]) -> None:
    Index(
        f"decisions_{name}",
        decisions.c[leader],
        decisions.c.id,
        sqlite_where=condition,
        postgresql_where=condition,
    )


# Most decisions are in no partial index, so each filter has its own at little cost to writing.
Index("decisions_source", decisions.c.source, decisions.c.id)
_partial_index("ref", "ref", decisions.c.ref.is_not(None))
_partial_index("overturned", "source", OVERTURNED)
for _column in (*OVERTURNERS, *(f"{rule}_proposed" for rule in RULES)):
    _partial_index(_column, "source", against_majority(_column))
