"""The tables of format 2, beside those of format 1, whose rows `audit.format_1` then moves in batches."""

import sqlalchemy as sa
from alembic import op

revision = "0001a"
down_revision = "0001"

_ID = sa.Text().with_variant(sa.Uuid(as_uuid=False), "postgresql")
_RULES = ("surprisingly_popular", "dmts", "ucm")


def upgrade() -> None:
    for index in (
        "source",
        "ref",
        "overturned",
        "verdict",
        *_RULES,
        *(f"{rule}_proposed" for rule in _RULES),
    ):
        op.drop_index(f"decisions_{index}")
    for table in ("sources", "decisions", "outcomes"):
        op.rename_table(table, f"{table}_1")
    op.add_column("idempotency_keys", sa.Column("request", _ID))
    op.create_index("ix_idempotency_keys_request", "idempotency_keys", ["request"])
    op.create_table(
        "sources",
        sa.Column("id", _ID, nullable=False),
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("bundle_hash", sa.Text),
        sa.Column("training", sa.Text),
    )
    _create_decisions()
    op.create_table(
        "outcomes",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("decision", _ID, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("key_name", sa.Text),
        sa.Column("salt", sa.Text, nullable=False),
    )
    op.create_index("outcomes_decision", "outcomes", ["decision", "number"], unique=True)
    op.create_table(
        "receipts",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("purge", _ID, nullable=False),
        sa.Column("chosen_by", sa.Text, nullable=False),
        sa.Column("decisions", sa.Integer, nullable=False),
        sa.Column("outcomes", sa.Integer, nullable=False),
    )
    op.create_table(
        "log",
        sa.Column("lane", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Bodies are compressed already, and hashes cannot be.
        op.execute("ALTER TABLE decisions ALTER body SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE log ALTER entries SET STORAGE EXTERNAL")
        # The scorecard can read its index alone only where a vacuum has passed since the last change.
        op.execute(
            "ALTER TABLE decisions SET (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.02)"
        )
        if (op.get_bind().dialect.server_version_info or ()) >= (13,):
            op.execute("ALTER TABLE decisions SET (autovacuum_vacuum_insert_scale_factor = 0.02)")


def _create_decisions() -> None:
    op.create_table(
        "decisions",
        sa.Column("outcome", sa.Text),
        sa.Column("id", _ID, primary_key=True),
        sa.Column("source", sa.BigInteger, nullable=False),
        sa.Column("key_name", sa.Text),
        sa.Column("request", _ID),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("draw", sa.Integer, nullable=False),
        sa.Column("ref", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("confidence", sa.Double),
        sa.Column("referred", sa.Integer, nullable=False),
        sa.Column("dissent", sa.Text),
        sa.Column("overturned_by", sa.Text),
        sa.Column("proposed_by", sa.Text),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("salt", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    for name, columns, condition in [
        ("source", "source id draw label confidence", None),
        ("tally", "source day label dissent referred outcome", None),
        ("ref", "ref id", "ref IS NOT NULL"),
        ("overturned", "source id overturned_by", "overturned_by IS NOT NULL"),
        ("proposed", "source id proposed_by", "proposed_by IS NOT NULL"),
        ("referred", "source id", "referred = 1"),
        ("outcome", "source id", "outcome IS NOT NULL"),
    ]:
        where = None if condition is None else sa.text(condition)
        op.create_index(
            f"decisions_{name}", "decisions", columns.split(), sqlite_where=where, postgresql_where=where
        )
