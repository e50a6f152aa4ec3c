"""Coroutines that share a pool of workers."""

import pytest

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.core.workers import WorkerPool
from irscan.driver.scheduler import Scheduler


def refuse(word):
    raise IrscanError(word)


def test_results_keep_their_order_and_an_error_reaches_only_those_who_wait_for_it():
    with WorkerPool(Limits(), 2) as pool:
        scheduler = Scheduler(pool)
        shared = scheduler.call(refuse, "no")

        async def square(number):
            if number % 2:
                with pytest.raises(IrscanError, match="no"):
                    await shared
            return await scheduler.call(pow, await scheduler.call(abs, -number), 2)

        assert scheduler.run(scheduler.gather(map(square, range(6)))) == [0, 1, 4, 9, 16, 25]
