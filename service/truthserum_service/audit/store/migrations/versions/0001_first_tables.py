"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.Text().with_variant(sa.Uuid(as_uuid=False), "postgresql")
_TIME = sa.DateTime(timezone=True)
_ANSWERS = (
    "verdict",
    "surprisingly_popular",
    "dmts",
    "ucm",
    "surprisingly_popular_proposed",
    "dmts_proposed",
    "ucm_proposed",
)


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("bundle_hash", sa.Text),
        sa.Column("training", sa.Text),
    )
    op.create_table(
        "decisions",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("time", _TIME, nullable=False),
        sa.Column("source", sa.BigInteger, nullable=False),
        sa.Column("key_name", sa.Text),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("ref", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("overturned_by", sa.Text),
        sa.Column("majority", sa.Text, nullable=False),
        *(sa.Column(answer, sa.Text) for answer in _ANSWERS),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("grounds", sa.Text, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # A record is just over the size from which PostgreSQL compresses a row, which is slow.
        op.execute("ALTER TABLE decisions SET (toast_tuple_target = 8160)")
    op.create_index("decisions_source", "decisions", ["source", "id"])
    _partial_index("ref", "ref", "ref IS NOT NULL")
    _partial_index("overturned", "source", "overturned_by IS NOT NULL")
    for answer in _ANSWERS:
        _partial_index(answer, "source", f"{answer} != majority")
    op.create_table(
        "outcomes",
        sa.Column("id", _ID, sa.ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("time", _TIME, nullable=False),
        sa.Column("key_name", sa.Text),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("request_hash", sa.Text, nullable=False),
        sa.Column("ids", sa.Text, nullable=False),
    )
    op.create_table("write_checks", sa.Column("filler", sa.LargeBinary, nullable=False))


def _partial_index(name: str, leader: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(
        f"decisions_{name}", "decisions", [leader, "id"], sqlite_where=where, postgresql_where=where
    )
