"""One language model as a voter: its limit on calls, its retries, and its circuit breaker."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import httpx

from truthserum.asking.chat import Chat
from truthserum.asking.connections import ConnectionPool, HttpReply
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.prompts import filled
from truthserum.decisions.calls import Call, Failure
from truthserum.limits import MAX_REPLY_BYTES

_ATTEMPTS = 4
_ATTEMPTS_WITH_RETRY_AFTER = 20
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.25, 10.0
_MOST_TIMEOUTS, _REST_SECONDS = 3, 60.0
"""A voter that passes its tests but keeps timing out on real items is left alone for a while."""

_LONGEST_ANSWER, _LONGEST_CAUSE = 4_000, 300
_TEST_ITEM = "(This is a test of the connection. Give any label.)"

_WORTH_RETRYING: tuple[Failure, ...] = ("unavailable", "rate_limited")
_OUTAGES: tuple[Failure, ...] = (*_WORTH_RETRYING, "timeout", "misconfigured")
_STATUSES: dict[int, tuple[Failure, str]] = {
    401: ("misconfigured", "its key is wrong or missing"),
    402: ("misconfigured", "its account needs payment"),
    403: ("misconfigured", "its key does not allow this"),
    404: ("misconfigured", "its model name or its url is wrong"),
    405: ("misconfigured", "its url is wrong"),
    408: ("unavailable", "it is busy"),
    409: ("unavailable", "it is busy"),
    429: ("rate_limited", "it is over a rate limit"),
}


@dataclass(frozen=True)
class _Attempt:
    call: Call
    retry_after: float | None = None


class RemoteVoter:
    """A voter that stops answering is skipped, while test calls in the background find out when it is back.

    So no item pays for the timeout of a voter that is known to be down. `patience` is the longest wait
    between the attempts of a call. `on_test` hears of each test call.
    """

    def __init__(
        self, jury: JuryFile, name: str, *, concurrency: int, timeout: float, patience: float
    ) -> None:
        self.name, self.chat = name, Chat(jury, name)
        self.outage: Call | None = None  # the latest failure, while the voter is down
        self.on_test: Callable[[Call], None] = lambda _: None
        self._key = jury.key(name)
        self._connections = ConnectionPool(jury.voters[name].endpoint, self._key)
        self.test_prompt = filled(jury.template(name), dict.fromkeys(jury.fields, _TEST_ITEM))
        self._slots, self.timeout, self._patience = asyncio.Semaphore(concurrency), timeout, patience
        self._paused_until = 0.0
        self._last_answered: float | None = None  # when the latest call that got an answer began
        self._timeouts = 0  # the outages that they have caused since an item was last answered
        self._stopping = asyncio.Event()
        self.recovery: asyncio.Task[None] | None = None

    async def ask(self, prompt: str, *, deadline: float | None = None) -> Call:
        """`deadline` is a time on the event loop's clock."""
        began = None
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                if self.outage is not None:
                    return self._failed("skipped", f"It was not asked, since it is down. {self.outage.cause}")
                began = time.monotonic()
                call = await self._call(prompt)
        except TimeoutError:
            if began is None:
                return self._failed("skipped", "The request ran out of time before its turn came.")
            call = self._failed("timeout", "The request ran out of time before it replied.")
            return replace(call, seconds=round(time.monotonic() - began, 4))
        # If a later call has been answered, the fault was this item's.
        if call.failure in _OUTAGES and (self._last_answered or 0.0) < began:
            self._timeouts += call.failure == "timeout" and self.outage is None
            self._go_down(call)
        elif call.is_final:
            self._timeouts = 0
        return call

    async def test(self) -> Call:
        """Ask about a made-up item. Any answer will do, even one with no label."""
        async with self._slots:
            call = await self._call(self.test_prompt)
        if call.failure == "rejected":
            call = replace(call, failure="misconfigured")
        if call.failure in _OUTAGES:
            self._go_down(call)
        elif call.failure != "skipped":
            self.outage = None
        self.on_test(call)
        return call

    def stop(self) -> None:
        """Send nothing more. Calls that are under way go on, since they will be paid for."""
        self._stopping.set()

    async def close(self) -> None:
        self.stop()
        if self.recovery is not None:
            self.recovery.cancel()
            await asyncio.wait([self.recovery])
        await self._connections.close()

    def _go_down(self, call: Call) -> None:
        self.outage = call
        if self.recovery is None or self.recovery.done():
            self.recovery = asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        if self._timeouts >= _MOST_TIMEOUTS:
            await self._sleep(_REST_SECONDS)
        for attempt in count():
            await self._sleep(self._paused_until - time.monotonic())
            await self.test()
            if self.outage is None or self._stopping.is_set():
                return
            await self._sleep(_backoff(attempt))

    async def _call(self, prompt: str) -> Call:
        began = time.monotonic()
        call = self._failed("skipped", "It was not asked, since it has told its callers to wait.")
        for attempt in range(_ATTEMPTS_WITH_RETRY_AFTER):
            if not await self._wait_for_turn(deadline=began + self._patience):
                break
            outcome = await self._attempt(prompt)
            call = outcome.call
            if call.failure not in _WORTH_RETRYING:
                break
            if outcome.retry_after is not None:
                self._paused_until = max(self._paused_until, time.monotonic() + outcome.retry_after)
            elif attempt + 1 >= _ATTEMPTS or self.outage is not None:
                break
            else:
                await self._sleep(_backoff(attempt))
        return replace(call, seconds=round(time.monotonic() - began, 4))

    async def _wait_for_turn(self, deadline: float) -> bool:
        """A `Retry-After` holds back every call to this voter, and not only the one that got it."""
        while (wait := self._paused_until - time.monotonic()) > 0 and not self._stopping.is_set():
            if self._paused_until > deadline:
                return False
            await self._sleep(wait)
        return not self._stopping.is_set()

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _attempt(self, prompt: str) -> _Attempt:
        began, request = time.monotonic(), self.chat.request(prompt)
        try:
            async with asyncio.timeout(self.timeout):
                reply = await self._connections.post(request)
        except TimeoutError:
            return _Attempt(self._failed("timeout", f"It gave no reply in {self.timeout:g} seconds."))
        except httpx.ConnectError as error:
            kind = (
                "has a certificate that is not trusted" if "CERTIFICATE" in str(error) else "is not reachable"
            )
            return _Attempt(self._failed("unavailable", f"Its server {kind}."))
        except (httpx.TransportError, OSError):
            return _Attempt(self._failed("unavailable", "Its connection broke before the reply was whole."))
        if reply.body is None:
            return _Attempt(self._failed("too_large", f"Its reply is over {MAX_REPLY_BYTES:,} bytes."))
        if reply.status == 200 and (call := self.chat.read(prompt, reply.body)) is not None:
            self._last_answered = max(self._last_answered or 0.0, began)
            return _Attempt(replace(call, answer=self._quoted(call.answer or "", _LONGEST_ANSWER)))
        if reply.status in (400, 403, 422):
            # Once a call has worked, a refusal that names a parameter can only be quoting its item.
            if self._last_answered is None:
                self.chat.leave_out(reply.body.decode(errors="replace"))
            if self.chat.request(prompt) != request:
                return await self._attempt(prompt)
        return _Attempt(self._refusal(reply), reply.retry_after)

    def _refusal(self, reply: HttpReply) -> Call:
        status = reply.status
        if status == 429 and b"insufficient_quota" in (reply.body or b""):
            # This is how OpenAI says 402, and no wait mends it.
            return self._failed("misconfigured", "Its server answered 429: its account has no credit left.")
        if status == 200:
            return self._failed("unavailable", "Its reply is no chat completion.")
        if 300 <= status < 400:
            return self._failed(
                "misconfigured", f"Its url redirects ({status}), and no redirect is followed."
            )
        usual: tuple[Failure, str] = ("unavailable", "it failed") if status >= 500 else ("rejected", "")
        failure, meaning = _STATUSES.get(status, usual)
        cause = f"Its server answered {status}: {meaning or 'it does not take this request'}."
        # A refusal of a key often quotes part of it, which cannot be searched for.
        if status not in (401, 403) and reply.body:
            cause += f" {self._quoted(' '.join(reply.body.decode(errors='replace').split()), _LONGEST_CAUSE)}"
        return self._failed(failure, cause)

    def _quoted(self, text: str, most: int) -> str:
        """A server's own words, which may echo the key. A long text loses its middle."""
        if self._key is not None:
            text = text.replace(self._key, "[key]").replace(self._key.replace("/", r"\/"), "[key]")
        return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-most // 2 :]}"

    def _failed(self, failure: Failure, cause: str) -> Call:
        return Call(voter=self.name, failure=failure, cause=cause)


def _backoff(attempt: int) -> float:
    seconds: float = min(_FIRST_BACKOFF_SECONDS * 2 ** min(attempt, 10), _LONGEST_BACKOFF_SECONDS)
    return seconds * random.uniform(0.75, 1)
