"""Threads that each work on whatever is waiting, all at once."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_QUIET_TURNS = 4
"""The event loop takes so many turns to send a reply, read the caller's next request, and submit it."""


class Batcher(Generic[Job, Result]):
    """No timer holds a job back: a batch is what has arrived when a thread and the event loop are both idle.

    A thread that began sooner would fight the loop for the GIL, and pay a batch's fixed cost for fewer jobs.
    `work` gives each job its result or its error. A batch is full once its sizes reach `capacity`.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[list[Job]], Sequence[Result | Exception]],
        *,
        capacity: int,
        threads: int = 1,
    ) -> None:
        self._work = work
        self._capacity = capacity
        self._batches: SimpleQueue[dict[asyncio.Future[Result], Job] | None] = SimpleQueue()
        # Only the event loop uses these.
        self._waiting: deque[tuple[Job, int, asyncio.Future[Result]]] = deque()
        self._waiting_size = 0
        self._idle_threads = threads
        self._gathering = False
        for _ in range(threads):
            threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        """A job that is cancelled while it waits is never run."""
        self._waiting.append((job, size, future := asyncio.get_running_loop().create_future()))
        self._waiting_size += size
        self._start_gathering(quiet_turns=1)
        return future

    def close(self) -> None:
        self._batches.put(None)

    def _start_gathering(self, quiet_turns: int) -> None:
        if self._waiting and self._idle_threads and not self._gathering:
            self._gathering = True
            asyncio.get_running_loop().call_soon(self._gather, self._waiting_size, quiet_turns)

    def _gather(self, seen: int, quiet_turns: int) -> None:
        """Look again after each turn of the loop, until so many in a row have brought no job."""
        quiet_turns = _QUIET_TURNS if self._waiting_size > seen else quiet_turns - 1
        if quiet_turns and self._waiting_size < self._capacity:
            asyncio.get_running_loop().call_soon(self._gather, self._waiting_size, quiet_turns)
            return
        batch, room = {}, self._capacity
        while self._waiting and room > 0:
            job, size, future = self._waiting.popleft()
            self._waiting_size -= size
            if not future.cancelled():
                batch[future] = job
                room -= size
        if batch:
            self._idle_threads -= 1
            self._batches.put(batch)
        self._gathering = False
        self._start_gathering(quiet_turns=1)

    def _run(self) -> None:
        # A function of its own, so that nothing of a batch is held while the next is awaited.
        while self._run_batch():
            pass
        self.close()  # for the next thread

    def _run_batch(self) -> bool:
        if (batch := self._batches.get()) is None:
            return False
        futures = list(batch)
        try:
            results = self._work(list(batch.values()))
        except Exception as error:
            results = [error] * len(batch)
        # The loop is gone if the server stopped while this batch hung.
        with suppress(RuntimeError):
            futures[0].get_loop().call_soon_threadsafe(self._settle, futures, results)
        return True

    def _settle(
        self, futures: Sequence[asyncio.Future[Result]], results: Sequence[Result | Exception]
    ) -> None:
        self._idle_threads += 1
        self._start_gathering(_QUIET_TURNS)
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
