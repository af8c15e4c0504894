"""Asking language models for the votes that a request's rows need, before those rows are decided."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from truthserum.api.messages import VoterStatus
from truthserum.arrays import Flags, Floats
from truthserum.asking.cascade import AskingStopped, ask_as_needed, item_of, with_answers
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.prompts import filled
from truthserum.asking.voter import RemoteVoter
from truthserum.decisions.calls import Asking, Call
from truthserum.errors import Detail, InputError
from truthserum.inference.model import Model
from truthserum.parsing import listed, shown
from truthserum.parsing.words import match_names
from truthserum.rules.majority import ABSTAIN
from truthserum_service.audit.store.database import Database
from truthserum_service.errors import JuryError
from truthserum_service.logs import log
from truthserum_service.runtime.batching import Batcher
from truthserum_service.runtime.metrics import Metrics
from truthserum_service.runtime.pending import Paid, PendingRequests
from truthserum_service.settings import Settings

Rows = Sequence[Mapping[str, Any]]

_BATCH_ROWS = 256
_TICK_SECONDS = 0.02

# Shares of a request's time limit, which leave it time for the next voter and for the record.
_USUAL_TIMEOUT, _LONGEST_TIMEOUT, _LONGEST_RETRY_AFTER, _ALL_ASKING = 1 / 3, 2 / 3, 1 / 6, 0.9


class Juries:
    """Those of one worker. With no jury file there is no thread, and nothing on a request's path."""

    def __init__(self, settings: Settings, database: Database, metrics: Metrics) -> None:
        self.by_model = {
            name: ServedJury(name, file, settings, metrics) for name, file in settings.juries.items()
        }
        if self.by_model:
            self.pending = PendingRequests(database, settings.request_timeout)

    def test(self) -> asyncio.Future[Any]:
        """Try each voter, so that a wrong key or model name shows before the first request."""
        self._tests = asyncio.gather(
            *(jury.test() for jury in self.by_model.values()), return_exceptions=True
        )
        return self._tests

    async def close(self) -> None:
        self._tests.cancel()
        await asyncio.gather(*(jury.close() for jury in self.by_model.values()))
        if self.by_model:
            self.pending.close()


class ServedJury:
    """One model's voters, in one worker."""

    def __init__(self, name: str, file: JuryFile, settings: Settings, metrics: Metrics) -> None:
        self.file, self._name, self._metrics = file, name, metrics
        self._seconds = seconds = settings.request_timeout
        self._voters = {
            voter: RemoteVoter(
                file,
                voter,
                concurrency=settings.calls_at_once(own.concurrency),
                timeout=min(own.timeout or seconds * _USUAL_TIMEOUT, seconds * _LONGEST_TIMEOUT),
                patience=seconds * _LONGEST_RETRY_AFTER,
            )
            for voter, own in file.voters.items()
        }
        self._outages: dict[str, Call | None] = dict.fromkeys(self._voters)
        self._weighing = Batcher(f"cascade of {name}", _weigh, capacity=_BATCH_ROWS)
        for voter in self._voters.values():
            voter.on_test = self._after_test

    async def test(self) -> None:
        await asyncio.gather(*(voter.test() for voter in self._voters.values()))

    async def close(self) -> None:
        self._weighing.close()
        await asyncio.gather(*(voter.close() for voter in self._voters.values()))

    def status(self) -> list[VoterStatus]:
        statuses = []
        for name, voter in self._voters.items():
            tested, error = self._outages[name], None
            if voter.outage is not None:
                error = tested.cause if tested else f"Its last call failed ({voter.outage.failure})."
            statuses.append(VoterStatus(name, self.file.voters[name].model, error))
        return statuses

    async def ask(self, model: Model, rows: Rows, *, began: float, paid: Paid) -> tuple[Rows, list[Asking]]:
        """The rows with the votes that they needed, and how each got them. A bad row costs nothing."""
        deadline = began + self._seconds * _ALL_ASKING
        items = [self._item(position, row) for position, row in enumerate(rows)]
        voted, leads = await self._weighed(model, [with_answers(self.file, row, ()) for row in rows])
        for position, row in enumerate(rows):
            if not (items[position] or voted[position].any() or match_names(self.file.fields, row)):
                raise _bad_row(position, f"It needs {listed(self.file.fields)}, or else votes.")
        askings: dict[int, Asking] = {}
        waiting = iter(enumerate(items))

        async def lead_after(row: Mapping[str, Any], calls: list[Call]) -> float:
            _, (lead,) = await self._weighed(model, [with_answers(self.file, row, calls)])
            return float(lead)

        async def work() -> None:
            for position, item in waiting:
                askings[position] = await ask_as_needed(
                    model,
                    voted[position],
                    leads[position],
                    ask=None if item is None else partial(self._call, item, deadline, paid[position]),
                    lead_after=partial(lead_after, rows[position]),
                )

        await asyncio.gather(*(work() for _ in range(min(len(rows), self.file.rows_at_once))))
        in_order = [askings[position] for position in range(len(rows))]
        if not voted.any():
            _check_answered(in_order)
        answered = [with_answers(self.file, row, own.calls) for row, own in zip(rows, in_order, strict=True)]
        await _next_tick()
        return answered, in_order

    def _item(self, position: int, row: Mapping[str, Any]) -> dict[str, str] | None:
        try:
            return item_of(self.file, row)
        except InputError as error:
            raise _bad_row(position, error.message) from None

    async def _weighed(self, model: Model, rows: Rows) -> tuple[Flags, Floats]:
        await _next_tick()
        return await self._weighing.submit((model, rows), len(rows))

    async def _call(
        self, item: Mapping[str, str], deadline: float, paid: dict[str, Call], voter: str
    ) -> Call:
        if voter in paid:
            return paid[voter]
        if asyncio.get_running_loop().time() >= deadline:
            raise AskingStopped("out_of_time")
        call = await self._voters[voter].ask(filled(self.file.template(voter), item), deadline=deadline)
        self._metrics.count_call(self._name, call)
        if call.is_final:
            paid[voter] = call
        return call

    def _after_test(self, call: Call) -> None:
        """Only a test's failure is logged and shown in full: another's may quote a row."""
        self._metrics.count_call(self._name, call)
        if call.failure == "skipped":
            return
        before, outage = self._outages[call.voter], self._voters[call.voter].outage
        self._outages[call.voter] = outage
        about = {"model": self._name, "voter": call.voter}
        if outage is not None and (before is None or before.failure != outage.failure):
            log.error("voter_down", None, **about, failure=outage.failure, cause=outage.cause)
        elif outage is None and before is not None:
            log.info("voter_recovered", **about)


def _bad_row(position: int, fault: str) -> InputError:
    message = f"Row {position} cannot be put to the jury. {fault}"
    return InputError(message, [Detail(row=position, message=message)])


def _check_answered(askings: Sequence[Asking]) -> None:
    """Where some rows were answered, their decisions are kept, and the other rows are referred."""
    calls = [call for asking in askings for call in asking.calls]
    if all(asking.fell_short for asking in askings) and all(call.vote is None for call in calls):
        failures = {call.voter: call.failure for call in reversed(calls)}
        raise JuryError(
            "No voter of the jury gave a vote: see GET /models for any that are down.",
            [Detail(column=voter, message=f"{shown(voter)}: {why}.") for voter, why in failures.items()],
        )


async def _next_tick() -> None:
    """Answers trickle in, and a run of the model costs about the same for one row as for ten."""
    await asyncio.sleep(-asyncio.get_running_loop().time() % _TICK_SECONDS)


def _weigh(jobs: list[tuple[Model, Rows]]) -> list[tuple[Flags, Floats] | Exception]:
    """For each job's rows, which outside voters have voted and the verdict's lead. A bad job fails alone."""
    model = jobs[0][0]
    if any(own is not model for own, _ in jobs):
        return [result for job in jobs for result in _weigh([job])]
    try:
        encoded = model.encoder.encode_rows([row for _, rows in jobs for row in rows])
    except InputError as error:
        return [error] if len(jobs) == 1 else [result for job in jobs for result in _weigh([job])]
    voted, leads = encoded.votes != ABSTAIN, model.lead(encoded)
    bounds = pairwise(accumulate((len(rows) for _, rows in jobs), initial=0))
    return [(voted[start:end], leads[start:end]) for start, end in bounds]
