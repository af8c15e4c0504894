"""Asking for the rows of a file: with a journal, under a spend limit, and stopping cleanly."""

import asyncio
import hashlib
import json
import signal
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from truthserum.asking.budget import Budget
from truthserum.asking.journal import TESTS, Journal
from truthserum.asking.jury_file import DEFAULT_CONCURRENCY, JuryFile
from truthserum.asking.prompts import filled
from truthserum.asking.voter import RemoteVoter
from truthserum.decisions.calls import Call
from truthserum.errors import InputError
from truthserum.measures.money import dollars
from truthserum.parsing import counted, listed, shown

Job = TypeVar("Job")

_PATIENCE_SECONDS = 600.0
"""The longest `Retry-After` that a run waits out."""

_TIMEOUT_SECONDS = 30.0
_RECOVERY_SECONDS = 10.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Run:
    """Nobody waits for one row of a file, so a voter that is down is given a moment to come back."""

    def __init__(self, jury: JuryFile, journal: Journal | None, spend_limit: float | None) -> None:
        self.jury, self.journal, self.budget = jury, journal, Budget(spend_limit)
        self.stopped: str | None = None  # why nothing more is asked, as a sentence
        self.unanswered = 0  # the calls that a later run would make again
        self.voters = {
            name: RemoteVoter(
                jury,
                name,
                concurrency=own.concurrency or DEFAULT_CONCURRENCY,
                timeout=own.timeout or _TIMEOUT_SECONDS,
                patience=_PATIENCE_SECONDS,
            )
            for name, own in jury.voters.items()
        }
        for voter in self.voters.values():
            voter.on_test = self._after_test
        self._give_up_at: dict[str, float] = {}
        self._slowest = dict.fromkeys(self.voters, 0.0)
        self._under_way: dict[str, asyncio.Task[Call]] = {}
        self._counted: set[str] = set()
        self._timeouts = 0
        self._failures: Counter[tuple[str, str]] = Counter()
        self._causes: dict[tuple[str, str], str | None] = {}
        if spend_limit is not None:
            _check_prices(jury)
        for call in journal.tests if journal else ():
            self.budget.count(call)

    def earlier_answer(self, voter: str, item: Mapping[str, str]) -> Call | None:
        """What the journal holds. Its cost counts towards the limit, since a resumed run is the same run."""
        return self._earlier_answer(self._key(voter, item))

    def count_journal(self) -> None:
        """For a run that cannot look up all of its earlier answers before its first call."""
        for key in self.journal.answers if self.journal else ():
            self._earlier_answer(key)

    async def test(self, names: Iterable[str]) -> None:
        """Try these voters once. One that does not answer at all has had its one timeout."""
        voters = [self.voters[name] for name in names]
        estimates = {voter.name: voter.chat.estimated_cost(voter.test_prompt) or 0.0 for voter in voters}
        if not self.budget.has_room(estimates):
            self._stop_at_limit()
            return
        await asyncio.gather(*(voter.test() for voter in voters))
        for voter in voters:
            if voter.outage is not None and voter.outage.failure == "timeout":
                self._give_up_at[voter.name] = 0.0

    async def ask(self, voter: str, item: Mapping[str, str]) -> Call:
        """Items with the same text share one call."""
        if (call := self._earlier_answer(key := self._key(voter, item))) is None:
            if key not in self._under_way:
                prompt = filled(self.jury.template(voter), item)
                self._under_way[key] = asyncio.create_task(self._ask(self.voters[voter], prompt, key))
                self._under_way[key].add_done_callback(lambda _: self._under_way.pop(key))
            call = await self._under_way[key]
        if call.failure and not (call.failure == "skipped" and self.stopped):
            self.unanswered += not call.is_final and call.failure != "rejected"
            self._failures[voter, call.failure] += 1
            self._causes.setdefault((voter, call.failure), call.cause)
        return call

    async def for_each(self, jobs: Iterable[Job], work: Callable[[Job], Awaitable[None]]) -> None:
        """In order, and only so many at once that a run that stops leaves few rows half done."""
        waiting = iter(jobs)

        async def work_on() -> None:
            for job in waiting:
                await work(job)

        await asyncio.gather(*(work_on() for _ in range(2 * self.jury.rows_at_once)))

    def stop_on_signals(self, loop: asyncio.AbstractEventLoop) -> None:
        """The first signal lets the calls under way arrive. A second one acts as usual."""

        def stop() -> None:
            self._stop("The run was interrupted.")
            for number in _SIGNALS:
                loop.remove_signal_handler(number)

        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                loop.add_signal_handler(number, stop)

    def abstentions(self) -> list[str]:
        return [
            f"{shown(voter)} gave no vote on {counted(times, 'item')} ({failure}). "
            f"{self._causes[voter, failure]}"
            for (voter, failure), times in sorted(self._failures.items())
        ]

    def spent_so_far(self) -> str:
        """Empty if no voter has a price."""
        is_priced = any(voter.price for voter in self.jury.voters.values())
        return f"{dollars(self.budget.spent)} spent" if is_priced else ""

    def spent_in_all(self) -> str:
        """A sentence, which names what the sum leaves out."""
        if not self.spent_so_far():
            return "No voter has a price, so the cost is not known."
        unknown = []
        if unpriced := [name for name, voter in self.jury.voters.items() if voter.price is None]:
            unknown.append(f"{listed(unpriced, 3)}, with no price")
        if self._timeouts:
            unknown.append(f"{counted(self._timeouts, 'call')} that timed out and may still be charged")
        besides = f", not counting {', or '.join(unknown)}" if unknown else ""
        return f"Spent {dollars(self.budget.spent)} in all{besides}."

    async def aclose(self) -> None:
        await asyncio.gather(*(voter.close() for voter in self.voters.values()))

    def _earlier_answer(self, key: str) -> Call | None:
        call = self.journal.answers.get(key) if self.journal else None
        if call and key not in self._counted:
            self._counted.add(key)
            self.budget.count(call)
        return call

    async def _ask(self, voter: RemoteVoter, prompt: str, key: str) -> Call:
        # A call that timed out may have been paid for, so only a later run makes it again.
        worth_repeating = {"unavailable", "rate_limited"}
        while True:
            call = await self._attempt(voter, prompt, key)
            if voter.outage is None or not await self._comes_back(voter):
                return call
            if call.failure in worth_repeating:
                worth_repeating.clear()
            elif call.failure != "skipped":
                return call

    async def _attempt(self, voter: RemoteVoter, prompt: str, key: str) -> Call:
        call = None
        if self.stopped is None:
            estimate = voter.chat.estimated_cost(prompt) or 0.0
            call = await self.budget.spend(voter.name, estimate, partial(self._recorded, voter, prompt, key))
        if call is None:
            self._stop_at_limit()
            return Call(voter=voter.name, failure="skipped", cause=self.stopped)
        return call

    async def _recorded(self, voter: RemoteVoter, prompt: str, key: str) -> Call:
        call = await voter.ask(prompt)
        self._timeouts += call.failure == "timeout"
        if call.is_final:
            self._counted.add(key)
            self._slowest[voter.name] = max(self._slowest[voter.name], call.seconds)
        if self.journal is not None and call.failure != "skipped":
            self.journal.add(key, call)
        return call

    async def _comes_back(self, voter: RemoteVoter) -> bool:
        """The wait is for each outage, however many items are waiting."""
        while voter.outage is not None and voter.recovery is not None and self.stopped is None:
            seconds = min(voter.timeout, _RECOVERY_SECONDS + self._slowest[voter.name])
            deadline = self._give_up_at.setdefault(voter.name, time.monotonic() + seconds)
            if (remaining := deadline - time.monotonic()) <= 0:
                return False
            await asyncio.wait([voter.recovery], timeout=remaining)
        return self.stopped is None

    def _after_test(self, call: Call) -> None:
        self.budget.count(call)
        if self.journal is not None and call.cost:
            self.journal.add(TESTS, call)
        if self.voters[call.voter].outage is None:
            self._give_up_at.pop(call.voter, None)
        elif call.failure == "misconfigured":
            model = self.jury.voters[call.voter].model
            self._stop(f"The voter {shown(call.voter)}, model {shown(model)}, cannot be asked. {call.cause}")

    def _stop_at_limit(self) -> None:
        self.budget.exhausted = self.budget.exhausted or self.stopped is None
        self._stop(f"The next call could pass the spend limit of ${self.budget.limit:g}.")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        for voter in self.voters.values():
            voter.stop()

    def _key(self, voter: str, item: Mapping[str, str]) -> str:
        jury, settings = self.jury, self.jury.voters[voter]
        question = [voter, settings.model, settings.options, jury.prompt_hash(voter)]
        question.append(filled(jury.template(voter), item))
        return hashlib.sha256(json.dumps(question, sort_keys=True).encode()).hexdigest()[:32]


def _check_prices(jury: JuryFile) -> None:
    """A voter with no price is taken to be free, unless it has a key or no voter has a price."""
    unpriced = {name: voter for name, voter in jury.voters.items() if voter.price is None}
    for name, voter in unpriced.items():
        if voter.key_env or len(unpriced) == len(jury.voters):
            raise InputError(
                f"--spend-limit needs the price of the voter {shown(name)}. "
                "If it is free, give it price = { input = 0, output = 0 }."
            )
