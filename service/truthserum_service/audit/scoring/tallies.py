"""Counting decisions by when they were made, what was answered and what came true."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from truthserum_service.audit.ids import MILLISECOND, day_of, first_id_at, in_utc, start_of_day, time_of
from truthserum_service.audit.reading import Condition, Filters, Stored, ids_of
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import (
    HAS_OUTCOME,
    TALLIED,
    decisions,
    newest_outcome,
    outcomes,
    reviews,
)

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)

OTHER_RATE = 1.5
"""Decisions whose chances of getting an outcome differ by this factor are counted apart."""


class Case(NamedTuple):
    start: datetime  # of a slice of time: a day, or a part of one
    label: str
    dissent: str | None  # as JSON, the answer of each policy that did not answer `label`
    referred: int
    outcome: str | None
    drawn: bool = False  # the review queue drew it. With no outcome, the reviewers passed over it.


class _Offered(NamedTuple):
    """A decision that the review queue has handed out."""

    id: str
    draw: int
    label: str
    dissent: str | None
    referred: int
    outcome: str | None
    offered: float  # when it was last handed out, in seconds from 1970
    drawn: str | None  # of its newest outcome


class Counts:
    """One source's decisions in a span. Whole days are counted from an index alone."""

    def __init__(self, database: Database, source: Source, filters: Filters, *, hourly: bool = False) -> None:
        self.cases: Counter[Case] = Counter()
        with database.reading() as connection:
            drawn, cuts = _drawn(_offered(connection, source, filters))
            first, after_last = _span_of_outcomes(connection, source, filters)
            for day, cases in _counts(connection, source, _parts(filters)).items():
                midnight = start_of_day(day)
                start = max(midnight, in_utc(filters.since or midnight)).astimezone(UTC)
                end = min(midnight + _DAY, in_utc(filters.until or midnight + _DAY))
                hours = [midnight + hour * _HOUR for hour in range(24)] if hourly else []
                within = sorted(at for at in {*cuts, *hours, first, after_last} if at and start < at < end)
                # A part of a day is counted from its records, so the usual largest is found by subtraction.
                rest = first if first and first in within else start
                for cut, until in pairwise([start, *within, end]):
                    if cut != rest:
                        part = _counts(connection, source, [_between(filters, cut, until)])[day]
                        self.cases.update({Case(cut, *case): count for case, count in part.items()})
                        cases -= part
                self.cases.update({Case(rest, *case): count for case, count in cases.items()})
        self._starts = sorted({case.start for case in self.cases})
        self.drawn = {row.id for row in drawn}
        for row in drawn:
            case = Case(self._start_of(row.id), row.label, row.dissent, row.referred, row.outcome)
            # Its outcome may have arrived between the two readings.
            if self.cases[case]:
                self.cases[case] -= 1
                self.cases[case._replace(drawn=True)] += 1
        self.cases = +self.cases

    def case_of(self, record: Stored, decision: Mapping[str, Any]) -> Case:
        """`decision` is the record's own, parsed. The case's `dissent` shows only whether there is any."""
        return Case(
            start=self._start_of(record.id),
            label=decision["label"],
            dissent="{}" if decision["overturned_by"] else None,
            referred=decision.get("referred", False),
            outcome=record.outcome,
            drawn=record.id in self.drawn,
        )

    def _start_of(self, id: str) -> datetime:
        place = bisect_right(self._starts, time := time_of(id))
        return self._starts[place - 1] if place else time


def _counts(
    connection: Connection, source: Source, parts: Sequence[Sequence[Condition]]
) -> dict[int, Counter[tuple[Any, ...]]]:
    """By day, and then by the rest of TALLIED."""
    columns = decisions.c[TALLIED]
    query = select(*columns, func.count()).where(decisions.c.source == source.key).group_by(*columns)
    days: defaultdict[int, Counter[tuple[Any, ...]]] = defaultdict(Counter)
    for conditions in parts:
        for day, *case, count in connection.execute(query.where(*conditions)):
            days[day][tuple(case)] += count
    return days


def _span_of_outcomes(
    connection: Connection, source: Source, filters: Filters
) -> tuple[datetime, datetime] | tuple[None, None]:
    """When the decisions that have outcomes begin and end. Those outside may be most of their day."""
    known = ids_of(source.key, [HAS_OUTCOME, *_between(filters, filters.since, filters.until)]).limit(1)
    oldest = connection.scalar(known.order_by(decisions.c.source, decisions.c.id))
    newest = connection.scalar(known.order_by(decisions.c.source.desc(), decisions.c.id.desc()))
    return (time_of(oldest), time_of(newest) + MILLISECOND) if oldest and newest else (None, None)


def _offered(connection: Connection, source: Source, filters: Filters) -> Sequence[_Offered]:
    query = select(
        *decisions.c["id", "draw", "label", "dissent", "referred", "outcome"],
        reviews.c.offered,
        newest_outcome(outcomes.c.drawn),
    )
    # With an inner join, SQLite goes through all the decisions of the span to find the few that were offered.
    query = query.outerjoin_from(reviews, decisions, reviews.c.decision == decisions.c.id)
    query = query.where(reviews.c.source == source.key)
    if filters.since is not None:
        query = query.where(reviews.c.decision >= first_id_at(filters.since))
    if filters.until is not None:
        query = query.where(reviews.c.decision < first_id_at(filters.until))
    return [_Offered._make(row) for row in connection.execute(query) if row.id]


def _drawn(offered: Sequence[_Offered]) -> tuple[list[_Offered], list[datetime]]:
    """Those that were answered or passed over, and the times at which the chance of being drawn fell.

    The queue hands out the lowest draws first. So a decision's chance is set by the highest draw that was
    answered after it was made, and one that has a lower draw and no outcome was passed over.
    """
    drawn, cuts = [], []
    for referred in (0, 1):
        own = [row for row in offered if row.referred == referred]
        answered = [row for row in own if row.outcome is not None and row.drawn]
        steps = list(_deepest(answered))
        drawn += answered
        for row in own:
            made = time_of(row.id).timestamp()
            if row.outcome is None and any(made < step.offered and row.draw < step.draw for step in steps):
                drawn.append(row)
        level = -1
        for step in steps:
            if step.draw > OTHER_RATE * level:
                level = step.draw
                cuts.append(time_of(first_id_at(datetime.fromtimestamp(step.offered, UTC))))
    return drawn, cuts


def _deepest(answered: Sequence[_Offered]) -> Iterator[_Offered]:
    """Those whose draw is higher than any that was handed out later."""
    highest = -1
    for row in sorted(answered, key=lambda row: (row.offered, row.draw), reverse=True):
        if row.draw > highest:
            highest = row.draw
            yield row


def _parts(filters: Filters) -> list[list[Condition]]:
    """The whole days, and the part of a day at either end, which the index cannot cut."""
    since, until = (time and in_utc(time) for time in (filters.since, filters.until))
    first, end = (None if time is None else day_of(first_id_at(time)) for time in (since, until))
    if since and first is not None and since > start_of_day(first):
        first += 1
    if first is not None and end is not None and first > end:
        return [_between(filters, since, until)]
    whole: list[Condition] = []
    edges = []
    if first is not None:
        whole.append(decisions.c.day >= first)
        edges.append(_between(filters, since, start_of_day(first)))
    if end is not None:
        whole.append(decisions.c.day < end)
        edges.append(_between(filters, start_of_day(end), until))
    return [whole, *edges]


def _between(filters: Filters, since: datetime | None, until: datetime | None) -> list[Condition]:
    within = replace(filters, since=since, until=until)
    return [*within.on_decisions(), *within.before()]
