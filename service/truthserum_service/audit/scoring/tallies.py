"""Counting decisions by what was answered and what came true, from an index alone."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from truthserum_service.audit.ids import day_of, first_id_at, in_utc, start_of_day
from truthserum_service.audit.reading import Condition, Filters
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import TALLIED, decisions


class Case(NamedTuple):
    """`dissent` is JSON: the answer of each policy that did not answer `label`."""

    label: str
    dissent: str | None
    referred: int
    outcome: str | None


def daily_tallies(database: Database, source: Source, filters: Filters) -> dict[int, Counter[Case]]:
    columns = decisions.c[TALLIED]
    query = select(*columns, func.count()).where(decisions.c.source == source.key).group_by(*columns)
    days: defaultdict[int, Counter[Case]] = defaultdict(Counter)
    with database.reading() as connection:
        for conditions in _parts(filters):
            for day, *case, count in connection.execute(query.where(*conditions)):
                days[day][Case(*case)] += count
    return days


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
