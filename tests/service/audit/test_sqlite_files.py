"""Several users of one SQLite store, when its files are removed. Each database stands for a worker."""

from contextlib import ExitStack, closing

import pytest
from sqlalchemy import func, select

from truthserum_service.audit.opening import open_database
from truthserum_service.audit.store import tables
from truthserum_service.errors import StoreError

ENDS = pytest.mark.parametrize("end", ["", "-wal", "-shm", "-lock"])


@pytest.fixture
def worker(sqlite_url):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_database(sqlite_url, serving=True)))


def write(database):
    with database.writing() as connection:
        database.append(connection, tables.write_checks, [(b"x",)])


def written(database):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(tables.write_checks))


def notice(database):
    with pytest.raises(StoreError, match="removed or replaced"):
        database.watch()


@ENDS
def test_no_worker_reopens_before_the_last_has_closed_and_then_all_do(worker, tmp_path, end):
    first, last = worker(), worker()
    write(first)
    write(last)
    (tmp_path / f"audit.db{end}").unlink()
    for _ in range(2):
        notice(first)
    with pytest.raises(StoreError, match="removed or replaced"):
        write(first)
    notice(last)
    # The last to close has the store open again before the first looks.
    write(last)
    notice(first)
    write(first)
    assert written(first) == written(last) == (4 if end else 2)


@ENDS
def test_a_worker_that_replaces_the_last_one_does_not_shut_the_others_out(worker, tmp_path, end):
    first, last, replacement = worker(), worker(), worker()
    write(first)
    write(last)
    (tmp_path / f"audit.db{end}").unlink()
    notice(first)
    last.close()
    write(replacement)
    notice(first)
    write(first)
    assert written(first) == written(replacement) == (4 if end else 2)
