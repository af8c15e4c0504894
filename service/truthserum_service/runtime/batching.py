"""Threads that each work on whatever is waiting, all at once."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """No timer holds a job back: a batch is what arrived while the last one ran.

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
        self._arriving: list[tuple[Job, int, asyncio.Future[Result]]] = []
        self._waiting: SimpleQueue[tuple[Job, int, asyncio.Future[Result]] | None] = SimpleQueue()
        for _ in range(threads):
            threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        """A job that is cancelled while it waits is never run."""
        loop = asyncio.get_running_loop()
        if not self._arriving:
            loop.call_soon(self._hand_over, 0)
        self._arriving.append((job, size, future := loop.create_future()))
        return future

    def close(self) -> None:
        self._waiting.put(None)

    def _hand_over(self, seen: int) -> None:
        """Let the event loop first read the requests that are already at its sockets.

        Woken at once, the thread would run a batch for the first alone, and fight the loop for the GIL.
        """
        if len(self._arriving) > seen and sum(size for _, size, _ in self._arriving) < self._capacity:
            asyncio.get_running_loop().call_soon(self._hand_over, len(self._arriving))
            return
        for waiting in self._arriving:
            self._waiting.put(waiting)
        self._arriving.clear()

    def _run(self) -> None:
        while self._run_batch():
            pass

    def _run_batch(self) -> bool:
        jobs: list[Job] = []
        futures: list[asyncio.Future[Result]] = []
        room = self._capacity
        with suppress(Empty):
            while room > 0:
                if (waiting := self._waiting.get(block=not jobs)) is None:
                    self.close()  # for the next thread
                    return False
                job, size, future = waiting
                if not future.cancelled():
                    jobs.append(job)
                    futures.append(future)
                    room -= size
        try:
            results = self._work(jobs)
        except Exception as error:
            results = [error] * len(jobs)
        # The loop is gone if the server stopped while this batch hung.
        with suppress(RuntimeError):
            futures[0].get_loop().call_soon_threadsafe(_settle, futures, results)
        return True


def _settle(futures: Sequence[asyncio.Future[Result]], results: Sequence[Result | Exception]) -> None:
    for future, result in zip(futures, results, strict=True):
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
