import asyncio

import pytest

from truthserum_service.http.timeouts import Timeouts


async def within(timeouts, work):
    with timeouts:
        return await work


def test_each_task_has_the_whole_limit_from_its_own_start():
    async def run():
        timeouts, loop = Timeouts(0.05), asyncio.get_running_loop()
        assert await within(timeouts, asyncio.sleep(0, "quick")) == "quick"
        # The first of these meets the timer that the quick one left, and the second meets none.
        for _ in range(2):
            await asyncio.sleep(0.02)
            started = loop.time()
            with pytest.raises(TimeoutError):
                await within(timeouts, asyncio.Event().wait())
            assert loop.time() - started >= 0.05
        assert not asyncio.current_task().cancelling()

    asyncio.run(run())


def test_a_task_that_is_cancelled_for_another_reason_stays_cancelled():
    async def run():
        task = asyncio.ensure_future(within(Timeouts(60), asyncio.Event().wait()))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(run())
