"""Signs that outcomes which were reported unasked are no random sample of the decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from sqlalchemy import select

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.groups import NO_OUTCOME
from truthserum.parsing import shown
from truthserum_service.audit.reading import Filters, ids_of
from truthserum_service.audit.scoring.tallies import Tally
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import HAS_OUTCOME, decisions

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
    database: Database, source: Source, filters: Filters, tally: Tally, sample: Sequence[str]
) -> Biases:
    """Whether a decision's confidence plainly tells if its outcome was reported, as no tally can show.

    `sample` is a fair one. Decisions are compared only with those of the same day, label and referral.
    """
    reported = sum(count for case, count in tally.cases.items() if case.outcome and not case.drawn)
    if not reported or all(case.outcome for case in tally.cases):
        return {}
    ids = set(sample[:: ceil(len(sample) / CONFIDENCE_ROWS) or 1])
    with database.reading() as connection:
        if reported < _RARE * tally.cases.total():
            known = replace(filters, has_outcome=True)
            extra = ids_of(source.key, [*known.on_decisions(), *known.before()])
            ids.update(connection.scalars(extra.limit(CONFIDENCE_ROWS)))
        query = select(decisions.c.confidence, HAS_OUTCOME, *decisions.c["day", "label", "referred"])
        query = query.where(decisions.c.id.in_(ids - tally.drawn), decisions.c.confidence.is_not(None))
        if not (rows := connection.execute(query).all()):
            return {}
    kinds: dict[object, int] = {}
    kind = np.array([kinds.setdefault(row[2:], len(kinds)) for row in rows])
    sizes, values = np.bincount(kind), np.array([row[:2] for row in rows], dtype=np.float64).T
    confidences, hits = (column - (np.bincount(kind, column) / sizes)[kind] for column in values)
    gap = confidences @ hits
    variance = np.bincount(kind, confidences**2) @ (np.bincount(kind, hits**2) / np.maximum(sizes - 1, 1))
    if variance > 1e-12 and gap**2 > _UNUSUAL**2 * variance:
        return dict.fromkeys(
            (True, False), "their decisions were far surer, or far less sure, than the others"
        )
    return {}
