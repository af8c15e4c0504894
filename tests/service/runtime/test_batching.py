import asyncio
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
