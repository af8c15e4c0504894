"""Cascades from the cheapest to the whole jury, each with about the least regret at its price."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from truthserum.arrays import Floats
from truthserum.rules.cascade import Cascade
from truthserum.rules.verdict import softmax
from truthserum_training.cascade.recorded import Recorded

_PRICE_POWERS = (0.0, 0.15, 0.3, 0.5, 1.0)
"""Each gives an order, which takes next the voter that tells most for this power of its price."""

_CHOSEN_PLACES = 8
"""Few rows get further, so the other voters are only ranked."""

_SHORTLIST = 8
"""After the second place, only so many of the most promising voters are tried for each."""

_TRADE_OFFS = np.append(0, np.geomspace(1e-3, 30, 70))
"""How many mistakes on each row the price of the whole jury is worth."""

_PRICE_OF_WAITING = 0.03
"""Added to the price of each call, as a share of the mean price, so that even a free voter must be of use."""

_TINY = 1e-12


def cascades(recorded: Recorded, regrets: Floats) -> Iterator[Cascade]:
    """`regrets` is (rows, classes), in mistakes: that of giving each row each label."""

    def scores(voters: Sequence[int]) -> Floats:
        total: Floats = recorded.evidence(voters).weighed(recorded.weights).sum(axis=1)
        return total

    whole = softmax(scores(range(recorded.voters)))

    @cache
    def unexplained(asked: frozenset[int]) -> float:
        return float(-(whole * np.log(softmax(scores(sorted(asked))) + _TINY)).sum(axis=1).mean())

    prices = recorded.answers.prices.mean(axis=0)
    prices = prices / prices.sum() + _PRICE_OF_WAITING / len(prices)
    orders = {_order(unexplained, prices, power) for power in _PRICE_POWERS}
    # However low the limit on the price, some cascade then meets it if any can.
    orders.add(_order(unexplained, prices, 1.0, first=int(prices.argmin()) if np.ptp(prices) else None))
    for order in sorted(orders):
        leads, labels = zip(*(recorded.stage(order[:count]) for count in range(len(order) + 1)), strict=True)
        of_stages = regrets[np.arange(len(regrets)), np.array(labels)]
        for limits in _limits(np.array(leads), of_stages, prices[list(order)], recorded):
            yield Cascade(np.array(order), limits)


def _order(
    unexplained: Callable[[frozenset[int]], float], prices: Floats, power: float, first: int | None = None
) -> tuple[int, ...]:
    """Greedily, by how much of the whole jury's probabilities each further voter accounts for."""
    order = [] if first is None else [first]
    waiting = [voter for voter in range(len(prices)) if voter != first]

    def worth(voter: int) -> float:
        gain = unexplained(frozenset(order)) - unexplained(frozenset([*order, voter]))
        return float(gain / prices[voter] ** power)

    while waiting and len(order) < _CHOSEN_PLACES:
        tried = len(waiting) if len(order) < 2 else _SHORTLIST
        waiting[:tried] = sorted(waiting[:tried], key=worth, reverse=True)
        order.append(waiting.pop(0))
    return (*order, *waiting)


def _limits(leads: Floats, regrets: Floats, prices: Floats, recorded: Recorded) -> Iterator[Floats]:
    """For each trade-off, the limits that minimise regret plus price, found from the last voter backwards.

    `leads` and `regrets` are (voters + 1, rows): before any voter is asked, and after each.
    """
    voters, rows, has_panel = len(prices), leads.shape[1], bool(recorded.free_voters)
    limits = np.full((len(_TRADE_OFFS), voters + 1), np.inf)
    limits[:, voters] = -np.inf
    ahead = np.tile(regrets[voters], (len(_TRADE_OFFS), 1))
    for count in reversed(range(0 if has_panel else 1, voters)):
        going_on = ahead + (_TRADE_OFFS[:, None] * prices[count] + _TINY)
        surest = np.argsort(-leads[count])
        saved = np.pad((going_on - regrets[count])[:, surest].cumsum(axis=1), ((0, 0), (1, 0)))
        saved[:, 1:] -= recorded.mistakes_of_a_limit
        # A limit lies between two leads, and cannot part rows that differ only by rounding.
        ranked = leads[count, surest]
        saved[:, 1:rows][:, ranked[:-1] - ranked[1:] < 1e-6] = -np.inf
        between = np.concatenate([[np.inf], (ranked[:-1] + ranked[1:]) / 2, [-np.inf]])
        limits[:, count] = between[saved.argmax(axis=1)]
        ahead = np.where(leads[count] >= limits[:, count, None], regrets[count], going_on)
    distinct = {tuple(own[: np.argmax(own == -np.inf)]) for own in limits}
    return map(np.array, sorted({*distinct, () if has_panel else (np.inf,), (np.inf,) * voters}))
