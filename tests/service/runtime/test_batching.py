import asyncio
import threading
from contextlib import closing

from truthserum_service.runtime.batching import Batcher


def batches_of(submit_all, capacity):
    batches = []

    def work(jobs):
        batches.append(jobs)
        return jobs

    async def run():
        with closing(Batcher("test", work, capacity=capacity)) as batcher:
            return await asyncio.gather(*await submit_all(batcher))

    results = asyncio.run(run())
    assert [job for batch in batches for job in batch] == results
    return batches


def test_a_job_is_not_held_back_by_an_endless_stream_of_others():
    async def one_each_turn(batcher):
        futures = [batcher.submit(0)]
        while not futures[0].done():
            futures.append(batcher.submit(len(futures)))
            await asyncio.sleep(0)
        return futures

    assert max(map(len, batches_of(one_each_turn, capacity=4))) <= 4


def test_a_job_cancelled_while_it_waits_is_never_run():
    async def cancel_the_first(batcher):
        first, second = batcher.submit("first"), batcher.submit("second")
        first.cancel()
        return [second]

    assert batches_of(cancel_the_first, capacity=4) == [["second"]]


def test_callers_who_send_again_at_once_join_those_who_waited():
    async def two_rounds(batcher):
        async def caller(name):
            await batcher.submit(name)
            return await batcher.submit(f"{name} again")

        early = asyncio.ensure_future(caller("early"))
        while not started.is_set():
            await asyncio.sleep(0)
        late = batcher.submit("late")
        may_end.set()
        return await asyncio.gather(early, late)

    def work(jobs):
        batches.append(jobs)
        started.set()
        may_end.wait()
        return jobs

    batches, started, may_end = [], threading.Event(), threading.Event()
    with closing(Batcher("test", work, capacity=4)) as batcher:
        asyncio.run(two_rounds(batcher))
    assert batches == [["early"], ["late", "early again"]]


def test_full_batches_run_side_by_side_in_two_threads():
    both = threading.Barrier(2, timeout=30)

    def work(jobs):
        both.wait()
        return jobs

    async def run():
        with closing(Batcher("test", work, capacity=4, threads=2)) as batcher:
            return await asyncio.gather(*(batcher.submit(job, 4) for job in range(4)))

    assert asyncio.run(run()) == [0, 1, 2, 3]
