"""Format 2. The tables of format 1 are empty by now."""

from alembic import op

revision = "0002"
down_revision = "0001a"


def upgrade() -> None:
    for table in ("outcomes_1", "decisions_1", "sources_1"):
        op.drop_table(table)
