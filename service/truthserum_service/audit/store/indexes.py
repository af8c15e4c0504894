"""Checking that each index holds what its table does. Scorecards, searches and purges trust the indexes."""

from sqlalchemy import Connection, text

from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database

_INDEXES = text("""
    SELECT indexrelid::regclass::text, indrelid::regclass::text,
        (SELECT string_agg(pg_get_indexdef(indexrelid, place, false), ', ' ORDER BY place)
            FROM generate_series(1, indnatts) AS place),
        coalesce(pg_get_expr(indpred, indrelid), 'true')
    FROM pg_index WHERE indisvalid AND indrelid = ANY(CAST(:tables AS regclass[]))
""")
_BY_INDEX = ("enable_indexscan", "enable_indexonlyscan")
_BY_TABLE = ("enable_seqscan", "enable_sort")


def index_faults(database: Database) -> list[str]:
    """A sentence for each."""
    with database.snapshot() as connection:
        if connection.dialect.name == "postgresql":
            return _postgresql_faults(connection)
        found = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
        return [f"SQLite's own check fails: {fault}." for fault in found if fault != "ok"]


def _postgresql_faults(connection: Connection) -> list[str]:
    """PostgreSQL's own check is an extension that needs a superuser, so each index is read and compared."""
    faults = []
    indexes = connection.execute(_INDEXES, {"tables": list(tables.metadata.tables)}).all()
    for index, table, columns, condition in indexes:
        rows = f"SELECT {columns} FROM {table} WHERE {condition}"
        in_table = _digest(connection, rows, _BY_TABLE)
        if _digest(connection, f"{rows} ORDER BY {columns} OFFSET 0", _BY_INDEX) != in_table:
            faults.append(f"The index {index} does not hold what the table {table} does.")
    return faults


def _digest(connection: Connection, rows: str, plans: tuple[str, ...]) -> tuple[object, ...]:
    """The count and the summed hashes of the rows, as read by one of these plans."""
    # The cost that a disabled plan is given would otherwise start the compiler.
    settings = (*_BY_INDEX, *_BY_TABLE, "enable_bitmapscan", "jit")
    connection.exec_driver_sql("; ".join(f"SET LOCAL {name} = {name in plans}" for name in settings))
    query = f"SELECT count(*), sum(hashtextextended(entry::text, 0)) FROM ({rows}) AS entry"
    return tuple(connection.exec_driver_sql(query, execution_options={"no_parameters": True}).one())
