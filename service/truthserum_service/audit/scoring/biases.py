"""Signs that outcomes which were reported unasked are no random sample of the decisions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import ceil
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.groups import NO_OUTCOME
from truthserum.parsing import shown
from truthserum_service.audit.reading import Filters, ids_of
from truthserum_service.audit.scoring.tallies import OTHER_RATE, Case, Counts
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions

Biases = Mapping[bool, str]
"""The sign that was found among the referred decisions (True), and among the others."""

PLAIN = 9.0
"""A G statistic that two equal rates exceed 3 times in 1,000."""

CONFIDENCE_ROWS = 300

_RARE = 0.2
"""Where a smaller share has outcomes, a fair sample holds too few, and more are added to it."""

_FEWEST = 10
_UNUSUAL = 3.5
"""In standard deviations. A random sample of outcomes lies further out once in 2,000 times."""

_SUSPECT = 2.5
"""The same for a sign that counts only beside another. Each is met by chance once in 160 times."""

_WORSE_ODDS = 2
"""Confidences are never exact, so only this many times the odds of a mistake that they state is a sign."""


class Sampled(NamedTuple):
    confidence: float
    day: int
    label: str
    referred: int
    outcome: str | None


def contrasts(key: Integers, sizes: Integers, hits: Integers, *, ordered: bool = False) -> Floats:
    """The G statistic of each key's rate of hits against the others', or if `ordered`, of all up to it."""
    inside = np.array([np.bincount(key, hits), np.bincount(key, sizes - hits)])
    totals = inside.sum(axis=1, keepdims=True)
    inside = inside.cumsum(axis=1) if ordered else inside
    found = np.array([inside, totals - inside])  # (side, hit or not, key)
    expected = found.sum(axis=1, keepdims=True) * totals / max(totals.sum(), 1)
    ratios = np.divide(found, expected, out=np.ones_like(found), where=found > 0)
    statistics: Floats = 2 * (found * np.log(ratios)).sum(axis=(0, 1))
    return statistics


def bias_in_tally(
    labels: Integers, outcomes: Integers, drawn: Flags, counts: Integers, classes: Sequence[str]
) -> str | None:
    """Each array has an entry for each case of a tally."""
    known = outcomes != NO_OUTCOME
    reported, wrong = known & ~drawn, known & (labels != outcomes)
    if counts @ reported < _FEWEST:
        return None
    if wrong[reported].all():
        return "every one is a mistake"
    # A rare class may be absent by chance, but then the served label does not tell which were reported.
    one_outcome = not np.ptp(outcomes[reported]) and np.ptp(labels[reported])
    if one_outcome and contrasts(labels, counts, counts * reported).max() > PLAIN:
        return f"every one is {shown(classes[outcomes[reported][0]])}"
    for label in np.unique(labels[known & drawn]):
        own = counts * (labels == label)
        if contrasts(drawn.astype(np.int64), own * known, own * wrong).max() > PLAIN:
            return "they show another error rate than the spot checks do"
    return None


def biases_in_confidence(
    database: Database, source: Source, filters: Filters, tally: Counts, sample: Sequence[str]
) -> Biases:
    """The signs that lie in the decisions' confidences, which no tally has. `sample` is a fair one."""
    reported = sum(count for case, count in tally.cases.items() if case.outcome and not case.drawn)
    if not reported or all(case.outcome for case in tally.cases):
        return {}
    ids = set(sample[:: ceil(len(sample) / CONFIDENCE_ROWS) or 1])
    with database.reading() as connection:
        if reported < _RARE * tally.cases.total():
            known = replace(filters, has_outcome=True)
            extra = ids_of(source.key, [*known.on_decisions(), *known.before()])
            ids.update(connection.scalars(extra.limit(CONFIDENCE_ROWS)))
        query = select(*decisions.c[Sampled._fields])
        query = query.where(decisions.c.id.in_(ids - tally.drawn), decisions.c.confidence.is_not(None))
        rows = list(map(Sampled._make, connection.execute(query)))
    bias = bias_in_decisions(rows, tally.cases)
    return {} if bias is None else dict.fromkeys((True, False), bias)


def bias_in_decisions(rows: Sequence[Sampled], cases: Counter[Case]) -> str | None:
    """`rows` are a sample of the `cases` that were not drawn, and may hold more of those with an outcome."""
    for referred, label in _seldom_reported(cases):
        if _worse_than_stated([row for row in rows if (row.referred, row.label) == (referred, label)]):
            return (
                f"few decisions with the label {shown(label)} have one, "
                "and those are wrong far more often than the model expected"
            )
    if abs(_surer_if_reported(rows, "day", "label", "referred")) > _UNUSUAL:
        return "their decisions were far surer, or far less sure, than the others"
    # A model that has become worse makes more mistakes too, but does not choose which get an outcome.
    parts = ([row for row in rows if row.referred == referred] for referred in (0, 1))
    worse = [row for part in parts if _worse_than_stated(part) for row in part]
    if _surer_if_reported(worse, "day", "label") < -_SUSPECT:
        return "they favour the unsure decisions, and are wrong far more often than the model expected"
    return None


def _seldom_reported(cases: Counter[Case]) -> Iterator[tuple[int, str]]:
    """Among referred decisions and among the others, the labels that get outcomes at a plainly lower rate.

    That is harmless if the served label decides what is reported. But it also happens where the true label
    does, as when defaults are reported and repayments seldom are, and then the mistakes are overstated.
    """
    for referred in (0, 1):
        made, reported = Counter[str](), Counter[str]()
        for case, count in cases.items():
            if case.referred == referred and not case.drawn:
                made[case.label] += count
                reported[case.label] += count * (case.outcome is not None)
        if not reported.total():
            continue
        sizes, hits = np.array([(made[label], reported[label]) for label in made]).T
        plain = contrasts(np.arange(len(made)), sizes, hits) > PLAIN
        lower = OTHER_RATE * hits * (sizes.sum() - sizes) < sizes * (hits.sum() - hits)
        yield from ((referred, label) for label in compress(made, plain & lower))


def _worse_than_stated(rows: Sequence[Sampled]) -> bool:
    """Whether only some have an outcome, and those are wrong far more often than their confidences say."""
    if len(known := [row for row in rows if row.outcome is not None]) == len(rows):
        return False
    chances = np.array([1 - row.confidence for row in known])
    wrong, expected = sum(row.outcome != row.label for row in known), chances.sum()
    # The added 1 keeps a few mistakes of a very sure model from counting as a sign.
    plain = wrong - expected > _SUSPECT * np.sqrt(chances @ (1 - chances) + 1)
    return bool(plain and wrong * (len(known) - expected) > _WORSE_ODDS * expected * (len(known) - wrong))


def _surer_if_reported(rows: Sequence[Sampled], *alike: str) -> float:
    """In standard deviations. Decisions are compared only with those that are `alike` in these fields."""
    if not rows:
        return 0.0
    kinds: dict[object, int] = {}
    kind = np.array([kinds.setdefault(key, len(kinds)) for key in map(attrgetter(*alike), rows)])
    sizes, values = np.bincount(kind), np.array([(row.confidence, row.outcome is not None) for row in rows]).T
    confidences, hits = (column - (np.bincount(kind, column) / sizes)[kind] for column in values)
    variance = np.bincount(kind, confidences**2) @ (np.bincount(kind, hits**2) / np.maximum(sizes - 1, 1))
    return float(confidences @ hits / np.sqrt(variance)) if variance > 1e-12 else 0.0
