"""The audit store with a million decisions in it: its size, the time to read it, and the rate that it takes.

The decisions are real ones on Spambase, by the `mts` panel, repeated under new ids. One in four has
an outcome. PostgreSQL is a throwaway cluster with its default settings, and is left out if its server
programs are not installed.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx
import numpy as np

from benchmarks.reporting import print_table
from benchmarks.speed import servers
from benchmarks.speed.served_models import NAME, Spambase, add_spambase_arguments
from tests.service.postgresql import Cluster, find_binaries
from truthserum.arrays import take_rows
from truthserum.rules import OVERTURNERS, RULES
from truthserum_service.audit.entries import Entry, pack_answers
from truthserum_service.audit.hash_log.verifying import Verification
from truthserum_service.audit.ids import TIME_DIGITS, first_id_at
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.outcome_history import Report, write_outcomes
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.sqlite import Sqlite
from truthserum_service.audit.writing import Recorder
from truthserum_service.runtime.registry import Loaded

_DAYS, _VERSIONS, _FILL_ROWS, _READS = 90, 3, 1000, 21
_QUIET_MODEL_EVERY, _OUTCOME_EVERY = 200, 4
_COMMITS = {1: 1000, 16: 500, 256: 100}
"""For each size of commit, how many are timed."""


class Traffic:
    """Entries as the server makes them. Each decision has a ref of its own."""

    def __init__(self, spambase: Spambase) -> None:
        self._rows, self._numbers = spambase.rows, count()
        loaded = Loaded(NAME, 1, spambase.trained("mts").load())
        self.source, self._packer, self.end = loaded.source, loaded.packer, datetime.now(UTC)
        self._answers = loaded.answer(self._rows, [None] * len(self._rows))

    def moment(self, share: float) -> datetime:
        return self.end - timedelta(days=_DAYS) * (1 - share)

    def history(self, decisions: int) -> Iterator[Entry]:
        """Versions that follow each other, and now and then a second model."""
        for number, start in enumerate(range(0, decisions, _FILL_ROWS)):
            share = start / decisions
            origin = (
                {"version": 1 + int(share * _VERSIONS)} if number % _QUIET_MODEL_EVERY else {"model": "quiet"}
            )
            yield self.entry(min(_FILL_ROWS, decisions - start), self.moment(share), **origin)

    def entry(self, rows: int, moment: datetime, **origin: object) -> Entry:
        start = first_id_at(moment)[:TIME_DIGITS]
        numbers = [next(self._numbers) for _ in range(rows)]
        places, middle = [number % len(self._rows) for number in numbers], str(uuid4())[TIME_DIGITS:-12]
        answers, inputs = take_rows(self._answers, np.array(places)), [self._rows[at] for at in places]
        answers.replies["id"] = [f"{start}{middle}{number:012x}" for number in numbers]
        answers.replies["ref"] = [f"mail-{number}" for number in numbers]
        packed = list(pack_answers(self._packer, inputs, answers, [None] * rows))
        return Entry(replace(self.source, **origin), self._packer, packed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.audit_store", description=__doc__)
    add_spambase_arguments(parser)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    arguments = parser.parse_args()
    spambase, columns = Spambase(arguments.data, arguments.results), {}
    trained = spambase.trained("mts")
    with ExitStack() as stack:
        urls = {
            "SQLite": f"sqlite:///{stack.enter_context(TemporaryDirectory(dir=arguments.results))}/audit.db"
        }
        if binaries := find_binaries():
            urls["PostgreSQL"] = stack.enter_context(Cluster(binaries)).new_database()
        filled = {}
        for store, url in urls.items():
            print(f"Filling {store}", file=sys.stderr)
            database, traffic = stack.enter_context(closing(open_database(url))), Traffic(spambase)
            recorder = Recorder(database)
            for entry in traffic.history(arguments.decisions):
                recorder.record([entry])
                known = (json.loads(one.reply) for one in entry.decisions[::_OUTCOME_EVERY])
                reports = {
                    one["id"]: Report(one["majority"]["label"], traffic.end.isoformat()) for one in known
                }
                write_outcomes(database, reports, None)
            filled[store] = traffic, recorder
            columns[store] = {"Bytes a decision": f"{_settled_bytes(database) / arguments.decisions:,.0f}"}
            columns[store]["Decisions verified a second"] = (
                f"{arguments.decisions / _verifying(database):,.0f}"
            )
        for store, (traffic, recorder) in filled.items():
            print(f"Timing {store}", file=sys.stderr)
            with servers.running(
                servers.truthserum(trained, audit_url=urls[store]), arguments.results
            ) as running:
                columns[store] |= _reads(running.url, traffic, arguments.decisions)
            columns[store] |= _writes(recorder, traffic)
    lines = [[name, *(column[name] for column in columns.values())] for name in columns["SQLite"]]
    print_table(f"{arguments.decisions:,} decisions; times are the median / the worst", ["", *columns], lines)


def _settled_bytes(database: Database) -> int:
    """Indexes included. PostgreSQL gets the vacuum that it would have run by itself over those days."""
    database.scrub()
    if isinstance(database, Sqlite):
        return database.path.stat().st_size
    with database.writing() as connection:
        connection.exec_driver_sql("ANALYZE")
        return connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one()


def _verifying(database: Database) -> float:
    started = time.perf_counter()
    with database.snapshot() as connection:
        if faults := list(Verification(connection).faults(None)):
            raise RuntimeError(faults[0])
    return time.perf_counter() - started


def _reads(url: str, traffic: Traffic, decisions: int) -> dict[str, str]:
    early, middle = traffic.moment(0.1).isoformat(), traffic.moment(0.5)
    searches = {
        "no filter": {},
        "all": {"all": True},
        **{f"overturned_by={name}": {"overturned_by": name} for name in OVERTURNERS},
        **{f"proposed_by={name}": {"proposed_by": name} for name in RULES},
        "referred": {"referred": True},
        "max_confidence, which none meets": {"all": True, "max_confidence": 0.1},
        "has_outcome": {"all": True, "has_outcome": True},
        "ref": {"ref": f"mail-{decisions // 3}", "all": True},
        "model, one that is seldom used": {"model": "quiet"},
        "version, the oldest": {"version": 1},
        "since": {"since": middle.isoformat()},
        "until": {"until": early},
        "cursor, halfway down": {"cursor": first_id_at(middle)},
        "five filters at once": {
            "overturned_by": "verdict",
            "proposed_by": "ucm",
            "model": NAME,
            "since": early,
            "until": middle.isoformat(),
        },
    }
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:

        def timed(path: str, parameters: dict[str, object], times: int = _READS) -> str:
            taken = [http.get(path, params=parameters).raise_for_status().elapsed for _ in range(times)]
            return (
                f"{median(taken).total_seconds() * 1000:,.0f} / {max(taken).total_seconds() * 1000:,.0f} ms"
            )

        id = http.get("/explain", params={"limit": 1}).json()["decisions"][0]["id"]
        last_week = {"since": (traffic.end - timedelta(days=7)).isoformat()}
        return {
            **{f"/explain: {name}": timed("/explain", search) for name, search in searches.items()},
            "/explain/{id}": timed(f"/explain/{id}", {}),
            "Scorecard of the last 7 days": timed(f"/models/{NAME}/scorecard", last_week, 3),
            f"Scorecard of all {_DAYS} days": timed(f"/models/{NAME}/scorecard", {}, 3),
            "The same, by day": timed(f"/models/{NAME}/scorecard", {"period": "day"}, 3),
            "Scorecard by the hour": timed(f"/models/{NAME}/scorecard", {"period": "hour"}, 3),
            "The next item to review": timed("/review", {"model": NAME, "limit": 1}, 3),
        }


def _writes(recorder: Recorder, traffic: Traffic) -> dict[str, str]:
    """Nothing is decided meanwhile, so these are the rates at which the store is the limit."""
    rates = {}
    for writers in (1, 4):
        for rows, commits in _COMMITS.items():
            entries = [[traffic.entry(rows, datetime.now(UTC))] for _ in range(commits)]
            started = time.perf_counter()
            with ThreadPoolExecutor(writers) as pool:
                list(pool.map(recorder.record, entries))
            rate = rows * commits / (time.perf_counter() - started)
            rates[f"Decisions/s: {rows} to a commit, {writers} writing"] = f"{rate:,.0f}"
    return rates


if __name__ == "__main__":
    main()
