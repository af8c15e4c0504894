"""Deciding and recording, whatever the transport: no record, no answer."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from anyio import CapacityLimiter
from anyio.to_thread import run_sync

from truthserum.api.audit import Record
from truthserum.api.messages import CheckReply
from truthserum.bundles.repository import Repository
from truthserum.decisions.reply import Reasons
from truthserum.errors import InputError, LimitError, NotFoundError, TruthSerumError
from truthserum_service.audit.entries import Entry, IdempotencyKey
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.reading import first_answer
from truthserum_service.audit.sources import Source
from truthserum_service.audit.writing import Recorder
from truthserum_service.errors import StoreError
from truthserum_service.logs import log
from truthserum_service.runtime.batching import Batcher
from truthserum_service.runtime.juries import Juries
from truthserum_service.runtime.metrics import Metrics
from truthserum_service.runtime.questions import Decider, Job, Question, entries_by_decider
from truthserum_service.runtime.reasons import Quota, WithReasons, reasons_of
from truthserum_service.runtime.registry import Loaded, Registry
from truthserum_service.settings import Settings

SMALL_REQUEST_ROWS = 32
"""Larger requests have threads of their own, so that small ones never queue behind them."""

_BATCH_ROWS = 256
_LARGE_THREADS = 2
"""While one runs a graph, which needs no GIL, the other can do the rest of its request."""

_REFRESH_SECONDS = 1.0
_DRIFT_SECONDS = 2.0
_CHECK_SECONDS = 4.0
_STALL_SECONDS = 3.0


@dataclass(slots=True)
class Answer:
    """Recorded decisions, each as JSON. `replayed` says that an earlier request made them."""

    source: Source
    decisions: list[bytes]
    replayed: bool = False


class Service:
    """One worker's models, store and threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.models = Registry(
            Repository(settings.models),
            settings.default_model,
            discreet=bool(settings.api_keys),
            juries=settings.juries,
        )
        self.database = open_database(settings.audit_url, serving=True)
        self.metrics = Metrics(self.models)
        self._recorder = Recorder(self.database)
        self._small: Batcher[Job, Answer | None] = Batcher(
            "small requests", self._decide_and_record, capacity=_BATCH_ROWS
        )
        self._large: Batcher[Job, Entry] = Batcher(
            "large requests", entries_by_decider, capacity=_BATCH_ROWS, threads=_LARGE_THREADS
        )
        self._large_commits: Batcher[Entry, Answer | None] = Batcher(
            "large commits", self._record, capacity=_BATCH_ROWS
        )
        self._reasoning, self._quota = CapacityLimiter(1), Quota()
        self._checks = Batcher("store checks", self._check_store, capacity=settings.max_requests)
        self._writing_since: float | None = None
        self._closed = threading.Event()
        self.juries = Juries(settings, self.database, self.metrics)

    async def start(self) -> None:
        """A server with no model, or whose store is down, starts all the same: it is not ready."""
        checked = asyncio.gather(self._checks.submit(None), return_exceptions=True)
        await run_sync(self._refresh)
        # A migration may take long, and the probes must answer meanwhile.
        await asyncio.wait([checked, self.juries.test()], timeout=_CHECK_SECONDS)
        if not self.models.served and not self.models.broken:
            log.info("no_models", folder=str(self.settings.models))
        self._repeat("rollouts", self._refresh, _REFRESH_SECONDS)
        self._repeat("store watch", self._watch_store, _REFRESH_SECONDS)
        self._repeat("drift", self._check_drift, _DRIFT_SECONDS)

    async def close(self) -> None:
        self._closed.set()
        await self.juries.close()
        for batcher in (self._small, self._large, self._large_commits, self._checks):
            batcher.close()
        self.database.close()

    async def model(self, name: str | None, version: int | None) -> Loaded:
        return self.models.at_hand(name, version) or await run_sync(self.models.load, name, version)

    async def predict(self, name: str | None, version: int | None, question: Question) -> Answer:
        try:
            loaded = await self.model(name, version)
            if question.notation is not None:
                question = replace(question, rows=await run_sync(question.rows_for, loaded))
            if not question.reasons:
                return await self.ask_and_answer(loaded, loaded, question)
            async with self._quota.taken(question.key_name, len(question.rows)):
                return await self.ask_and_answer(loaded, WithReasons(loaded, question.reasons), question)
        except TruthSerumError as error:
            return await self.first_answer_despite(error, question.idempotency)

    async def dry_run(self, name: str | None, version: int | None, question: Question) -> CheckReply:
        """Raise what `predict` would for a bad row. Nothing is decided or recorded, and no jury is asked."""
        if question.idempotency and (first := await self._first_answer(question.idempotency)):
            return CheckReply(first.source.model or "", first.source.version or 0, recorded=True)
        self._check(question)
        loaded = await self.model(name, version)
        await run_sync(lambda: loaded.model.encoder.encode_rows(question.rows_for(loaded)))
        return CheckReply(loaded.name, loaded.version, recorded=False)

    async def reasons(self, record: Record, key_name: str | None) -> Reasons:
        """Worked out afresh, by the bundle that made the decision."""
        if record.model is None:
            raise NotFoundError(
                "This decision was made from votes alone, so it has no columns to give as reasons."
            )
        try:
            loaded = await self.model(record.model, record.version)
        except NotFoundError:
            loaded = None
        if loaded is None or loaded.model.hash != record.bundle_hash:
            raise NotFoundError(
                f"Reasons need the bundle that decided, {record.model}:{record.version}, "
                "and it is no longer in the repository."
            )
        model = loaded.model
        async with self._quota.taken(key_name, 1):
            return await run_sync(lambda: next(reasons_of(model, [record.input])), limiter=self._reasoning)

    async def first_answer_despite(
        self, error: TruthSerumError, idempotency: IdempotencyKey | None
    ) -> Answer:
        """A retry gets its first reply, even if the model that gave it is gone. Others get `error`."""
        if (
            idempotency
            and not isinstance(error, StoreError)
            and (first := await self._first_answer(idempotency))
        ):
            return first
        raise error

    async def ask_and_answer(self, loaded: Loaded, decider: Decider, question: Question) -> Answer:
        """As `answer`, after asking the model's jury if it has one. No voter is paid if the store is down."""
        if (jury := self.juries.by_model.get(loaded.name)) is None:
            return await self.answer(decider, question)
        began, idempotency = asyncio.get_running_loop().time(), question.idempotency
        self._check(question)
        async with self.juries.pending.holding(idempotency) as paid:
            if idempotency is None:
                await self._checks.submit(None)
            elif first := await self._first_answer(idempotency):
                return first
            rows, askings = await jury.ask(loaded.model, question.rows, began=began, paid=paid)
            return await self.answer(decider, replace(question, rows=rows, askings=askings))

    async def answer(self, decider: Decider, question: Question) -> Answer:
        """Decide each row, and return once the decisions are on disk."""
        self._check(question)
        # Few requests are repeats, so a key is taken with the write, and only looked up if that fails.
        while (answer := await self._attempt(decider, question)) is None:
            if question.idempotency and (first := await self._first_answer(question.idempotency)):
                return first
        return answer

    def check_rows(self, rows: int) -> None:
        if rows > (limit := self.settings.max_rows):
            raise LimitError(f"A request may hold {limit:,} rows, and this has {rows:,}: send it in parts.")

    async def check_ready(self, name: str | None = None) -> None:
        """Raise the reason, unless a model is loaded and the store takes writes."""
        if name or self.settings.default_model or not self.models.served:
            self.models.current(name)
        # The check takes another connection, which may work while the writer's does not.
        if (since := self._writing_since) is not None and time.monotonic() > since + _STALL_SECONDS:
            raise StoreError(f"A write to the audit store has taken over {_STALL_SECONDS:.0f} seconds.")
        try:
            await asyncio.wait_for(self._checks.submit(None), _CHECK_SECONDS)
        except TimeoutError as error:
            raise StoreError(f"The audit store took no write in {_CHECK_SECONDS:.0f} seconds.") from error

    def _check(self, question: Question) -> None:
        self.check_rows(rows := len(question.rows))
        if question.refs is not None and len(question.refs) != rows:
            raise InputError(f"There are {len(question.refs)} refs for {rows} rows: give one for each row.")

    async def _first_answer(self, idempotency: IdempotencyKey) -> Answer | None:
        first = await run_sync(first_answer, self.database, idempotency)
        return first and Answer(*first, replayed=True)

    async def _attempt(self, decider: Decider, question: Question) -> Answer | None:
        """None if the request's idempotency key is taken."""
        job, rows = (decider, question), len(question.rows)
        if question.reasons:
            (entry,) = await run_sync(entries_by_decider, [job], limiter=self._reasoning)
            if isinstance(entry, Exception):
                raise entry
            return await self._large_commits.submit(entry, rows)
        if rows <= SMALL_REQUEST_ROWS and not decider.slow:
            return await self._small.submit(job, rows)
        # A large commit takes long enough to be worth a thread of its own, while the next request is decided.
        return await self._large_commits.submit(await self._large.submit(job, rows), rows)

    def _decide_and_record(self, jobs: Sequence[Job]) -> list[Answer | Exception | None]:
        entries = entries_by_decider(jobs)
        self._writing_since = time.monotonic()
        try:
            return self._record(entries)
        finally:
            self._writing_since = None

    def _record(self, results: Sequence[Entry | Exception]) -> list[Answer | Exception | None]:
        """Commit the entries at once. Errors pass through."""
        answers: list[Answer | Exception | None] = [
            None if isinstance(result, Entry) else result for result in results
        ]
        entries = {position: result for position, result in enumerate(results) if isinstance(result, Entry)}
        if entries:
            recorded = dict(compress(entries.items(), self._recorder.record(list(entries.values()))))
            self.metrics.count_commit(list(recorded.values()))
            for position, entry in recorded.items():
                answers[position] = Answer(entry.source, [one.reply for one in entry.decisions])
        return answers

    def _check_store(self, probes: list[None]) -> list[None]:
        self._recorder.check()
        return probes

    def _repeat(self, name: str, chore: Callable[[], None], seconds: float) -> None:
        """Run `chore` in a thread of its own until the service closes, with a pause before each turn."""

        def run() -> None:
            while not self._closed.wait(seconds):
                try:
                    chore()
                except Exception as error:
                    log.error("internal_error", error)

        threading.Thread(target=run, name=name, daemon=True).start()

    def _watch_store(self) -> None:
        try:
            self.database.watch()
        except StoreError as error:
            log.error("store_failed", cause=error.message)

    def _refresh(self) -> None:
        try:
            self.models.refresh()
        except Exception as error:
            log.error("repository_unreadable", error)
        for loaded in self.models.served.values():
            self.metrics.start_at_zero(loaded.source)

    def _check_drift(self) -> None:
        for name, loaded in self.models.served.items():
            if (check := loaded.drift.check()) is None:
                continue
            self.metrics.count_drift(loaded.source, check.shifted)
            if check.news:
                log.warning(
                    "inputs_shifted",
                    model=name,
                    version=loaded.version,
                    rows=check.rows,
                    columns=check.shifted,
                )
