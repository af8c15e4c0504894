"""Fair samples of recorded decisions, the same each time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from truthserum_service.audit.reading import Filters, Stored, fetch, ids_of
from truthserum_service.audit.scoring.tallies import Tally
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions

CONFIDENCE_ROWS = 1000

_UNUSUAL = 3.5
"""In standard deviations. A random sample of outcomes lies further out once in 2,000 times."""


def draws_below(database: Database, source: Source, filters: Filters, limit: int) -> dict[str, int]:
    """By id. This reads an index alone."""
    query = ids_of(source.key, [*filters.on_decisions(), *filters.before(), decisions.c.draw < limit])
    with database.reading() as connection:
        return dict(connection.execute(query.add_columns(decisions.c.draw)).all())


def records_of(database: Database, ids: Sequence[str]) -> Iterator[list[Stored]]:
    with database.reading() as connection:
        yield from filter(None, fetch(connection, ids))


def reported_by_confidence(
    database: Database, source: Source, filters: Filters, tally: Tally, sample: Sequence[str]
) -> bool:
    """Whether a decision's confidence plainly tells if its outcome was reported, as no tally can show.

    `sample` is a fair one. Decisions are compared only with those of the same day, label and referral.
    """
    reported = sum(count for case, count in tally.cases.items() if case.outcome and not case.drawn)
    if not reported or all(case.outcome for case in tally.cases):
        return False
    ids, alike = set(sample), defaultdict(list)
    with database.reading() as connection:
        if reported <= CONFIDENCE_ROWS:
            known = replace(filters, has_outcome=True)
            ids.update(connection.scalars(ids_of(source.key, [*known.on_decisions(), *known.before()])))
        query = select(*decisions.c["confidence", "outcome", "day", "label", "referred"])
        query = query.where(decisions.c.id.in_(ids - tally.drawn), decisions.c.confidence.is_not(None))
        for confidence, outcome, *kind in connection.execute(query):
            alike[tuple(kind)].append((confidence, outcome is not None))
    gap = variance = 0.0
    for rows in alike.values():
        if len(rows) > 1:
            confidences, hits = np.array(rows).T
            gap += (confidences - confidences.mean()) @ hits
            variance += confidences.var() * hits.var() * len(rows) ** 2 / (len(rows) - 1)
    return bool(variance > 1e-12 and gap**2 > _UNUSUAL**2 * variance)
