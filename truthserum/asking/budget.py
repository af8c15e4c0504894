"""Keeping a run under its spend limit, though a call's cost is known only afterwards."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from truthserum.decisions.calls import Call

_MARGIN = 2.0
_MARGIN_IN_COMPANY = 10.0
"""A model that reasons may answer far longer than it has so far, and in several calls at once."""


@dataclass
class _Spending:
    """What is known of one voter's calls."""

    usual: float = 0.0  # from training, until a call has been measured
    dearest: float = 0.0
    underestimate: float | None = None  # the largest ratio of an item's cost to its estimate
    under_way: int = 0

    def expected(self, estimate: float) -> float:
        if self.underestimate is None:
            return max(self.dearest, self.usual, estimate)
        return max(self.dearest, estimate * self.underestimate)


class Budget:
    """Each call first reserves several times what it should cost. Near the limit, they go one at a time."""

    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self.exhausted = False
        self._perhaps_spent = 0.0  # on calls that timed out, for which a provider may still charge
        self._reserved: list[float] = []
        self._voters: dict[str, _Spending] = defaultdict(_Spending)
        self._settled = asyncio.Condition()

    def expect(self, voter: str, cost: float) -> None:
        self._voters[voter].usual = cost

    def count(self, call: Call, estimate: float | None = None) -> None:
        voter = self._voters[call.voter]
        if call.cost is not None:
            self.spent += call.cost
            voter.dearest = max(voter.dearest, call.cost)
            if estimate:
                voter.underestimate = max(voter.underestimate or 0.0, call.cost / estimate)
        elif estimate and call.failure in ("timeout", "too_large"):
            self._perhaps_spent += voter.expected(estimate)

    def has_room(self, estimates: dict[str, float]) -> bool:
        """For one more call to each of these voters."""
        wanted = sum(self._voters[voter].expected(estimate) for voter, estimate in estimates.items())
        reserved = _MARGIN_IN_COMPANY * (sum(self._reserved) + wanted) if self._reserved else _MARGIN * wanted
        return self.spent + self._perhaps_spent + reserved <= self.limit

    async def spend(self, name: str, estimate: float, ask: Callable[[], Awaitable[Call]]) -> Call | None:
        """None if the call could pass the limit."""
        if math.isinf(self.limit) or not estimate:
            self.count(call := await ask())
            return call
        voter = self._voters[name]

        def may_go() -> bool:
            # A voter's first call goes alone, since a model may reason at any length.
            is_measured = voter.underestimate is not None or not voter.under_way
            return is_measured and not self.exhausted and self.has_room({name: estimate})

        async with self._settled:
            await self._settled.wait_for(lambda: not self._reserved or may_go())
            if not may_go():
                self.exhausted = True
                return None
            self._reserved.append(reserved := voter.expected(estimate))
            voter.under_way += 1
        try:
            self.count(call := await ask(), estimate)
            return call
        finally:
            self._reserved.remove(reserved)
            voter.under_way -= 1
            async with self._settled:
                self._settled.notify_all()
