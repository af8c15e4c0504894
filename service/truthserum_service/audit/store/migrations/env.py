"""Alembic runs this inside the transaction that `Database` has locked."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
