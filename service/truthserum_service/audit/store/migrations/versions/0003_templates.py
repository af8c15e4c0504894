"""Format 3. It only adds tables and columns that may be null, so no record is rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.Text().with_variant(sa.Uuid(as_uuid=False), "postgresql")

_PERSONAL = [
    ("decisions", "ref", "text"),
    ("decisions", "salt", "text"),
    ("decisions", "body", "bytea"),
    ("outcomes", "salt", "text"),
    ("idempotency_keys", "key", "text"),
    ("idempotency_keys", "request_hash", "text"),
    ("pending_requests", "key", "text"),
]
"""PostgreSQL's statistics would keep samples of these columns after a purge."""


def upgrade() -> None:
    op.create_table(
        "templates",
        sa.Column("id", _ID, nullable=False),
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "pending_requests",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "reviews",
        sa.Column("decision", _ID, primary_key=True),
        sa.Column("source", sa.BigInteger, nullable=False),
        sa.Column("key_name", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("offered", sa.Double, nullable=False),
        sa.Column("skipped_by", sa.Text),
    )
    op.add_column("outcomes", sa.Column("reviewer", sa.Text))
    op.add_column("outcomes", sa.Column("drawn", sa.Text))
    op.add_column("decisions", sa.Column("template", sa.BigInteger))
    if op.get_bind().dialect.name == "postgresql":
        for table, column, kind in _PERSONAL:
            # Setting a column's own type again rewrites no row, and drops the samples that were taken of it.
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0, ALTER {column} TYPE {kind}")
        # That has reset the storage of `body` to its type's default.
        op.execute("ALTER TABLE decisions ALTER body SET STORAGE EXTERNAL")
