"""The scorecard: how each version of a model is doing, in all and in each period."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from truthserum.api.audit import Period, Score, VersionScore
from truthserum.errors import InputError
from truthserum.measures.shares import differences
from truthserum.parsing import shown
from truthserum.rules import POLICIES, Policy
from truthserum_service.audit.ids import day_of, in_utc, start_of_day
from truthserum_service.audit.reading import Filters, fetch, ids_of, list_records, list_sources
from truthserum_service.audit.scoring.biases import biases_in_confidence
from truthserum_service.audit.scoring.drift import BinnedRecords
from truthserum_service.audit.scoring.groups import compare_by
from truthserum_service.audit.scoring.sampling import draws_below, records_of
from truthserum_service.audit.scoring.scores import change_of, score_of
from truthserum_service.audit.scoring.tallies import Case, Counts
from truthserum_service.audit.scoring.weighting import Sample
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import draw_limit

DRIFT_PERIODS = 31
"""Drift reads records, so only this many of a version's newest periods have it."""

DAYS_BY_THE_HOUR = 7
"""No index counts hours, so with no `since` a scorecard by the hour has only the newest days."""

_DRIFT_ROWS = 2000
"""Shared among a scorecard's periods, and again among its versions, within the bounds below."""

_FEWEST_DRIFT_ROWS, _MOST_DRIFT_ROWS = 50, 1000

_Span = tuple[datetime, datetime]
_Periods = Mapping[_Span, Counter[Case]]


class _Counted(NamedTuple):
    source: Source
    tally: Counts
    periods: _Periods  # newest first


class _DriftRows(NamedTuple):
    period: int
    whole: int


def score_versions(
    database: Database,
    filters: Filters,
    period: Period,
    by: str | None = None,
    loaded: Collection[Source] = (),
) -> list[VersionScore]:
    """The `loaded` sources are used in place of their stored copies, which may lack the referral limit."""
    if period == "hour" and filters.since is None:
        for newest in list_records(database, filters, limit=1, cursor=None).decisions:
            filters = replace(filters, since=start_of_day(day_of(newest.id) + 1 - DAYS_BY_THE_HOUR))
    at_hand, counted = {source.key: source for source in loaded}, []
    for source in list_sources(database, filters):
        if source.training and (tally := Counts(database, source, filters, hourly=period == "hour")).cases:
            counted.append(_Counted(at_hand.get(source.key, source), tally, _periods(tally, period, filters)))
    served = {one.source.bundle_hash for one in counted if not one.source.trial}
    counted = [one for one in counted if not (one.source.trial and one.source.bundle_hash in served)]
    samples = sum(min(len(one.periods), DRIFT_PERIODS) for one in counted)
    drift_rows = _DriftRows(period=_share_of_drift_rows(samples), whole=_share_of_drift_rows(len(counted)))
    scores = [_score_version(database, one, filters, drift_rows, by) for one in counted]
    if by is not None and scores and not any(score.by for score in scores):
        raise InputError(f"No recorded input has the key {shown(by)}, so there are no groups to compare.")
    return [
        replace(newer, total=_with_change(newer.total, older.total)) if _comparable(newer, older) else newer
        for newer, older in pairwise(scores)
    ] + scores[-1:]


def _comparable(newer: VersionScore, older: VersionScore) -> bool:
    new, old = newer.objective, older.objective
    return new.name == old.name and new.costs == old.costs and not newer.trial and not older.trial


def _with_change(score: Score, earlier: Score) -> Score:
    return replace(score, change=change_of(score, earlier))


def _share_of_drift_rows(samples: int) -> int:
    return int(np.clip(_DRIFT_ROWS / max(samples, 1), _FEWEST_DRIFT_ROWS, _MOST_DRIFT_ROWS))


def _periods(tally: Counts, period: Period, filters: Filters) -> _Periods:
    spans = {start: _span(start, period, filters) for start in {case.start for case in tally.cases}}
    periods: defaultdict[_Span, Counter[Case]] = defaultdict(Counter)
    for case, count in tally.cases.items():
        periods[spans[case.start]][case] = count
    return dict(sorted(periods.items(), reverse=True))


def _score_version(
    database: Database, counted: _Counted, filters: Filters, drift_rows: _DriftRows, by: str | None
) -> VersionScore:
    source, tally, periods = counted
    training, policies = source.trained, _policies(database, source)
    samples, whole = _drift_samples(database, source, filters, periods, drift_rows)
    binned = BinnedRecords(training, records_of(database, sorted(set(whole).union(*samples.values()))))
    classes = training.table_schema.classes
    total = Sample(
        tally.cases.items(), classes, biases_in_confidence(database, source, filters, tally, whole)
    )

    def score(span: _Span, sample: Sample, drift_ids: Iterable[str]) -> Score:
        return score_of(span, sample, training, policies, binned.drift(drift_ids))

    scores = [
        score(span, Sample(cases.items(), classes, total.biases), samples.get(span, ()))
        for span, cases in periods.items()
    ]
    groups = None if by is None else compare_by(database, source, filters, by, tally, total.biases)
    return VersionScore(
        version=source.version or 0,
        bundle_hash=source.bundle_hash or "",
        trial=source.trial,
        held_out_accuracy=training.held_out_accuracy,
        total=score((min(periods)[0], max(periods)[1]), total, whole),
        periods=[*map(_with_change, scores, scores[1:]), scores[-1]],
        objective=training.objective,
        held_out_score=training.held_out_score,
        max_error=training.max_error,
        by=groups.comparison if groups else None,
        groups=groups.shares if groups else None,
        differences=differences(groups.shares) if groups else None,
    )


def _policies(database: Database, source: Source) -> list[Policy]:
    """Those that this source has, as any of its decisions shows."""
    with database.reading() as connection:
        found = next(fetch(connection, connection.scalars(ids_of(source.key, []).limit(1)).all()), [])
    return [policy for row in found for policy in POLICIES if orjson.loads(row.decision).get(policy)]


def _drift_samples(
    database: Database, source: Source, filters: Filters, periods: _Periods, rows: _DriftRows
) -> tuple[dict[_Span, dict[str, int]], list[str]]:
    """Of the newest periods, and of the whole. A period's sample holds its part of the whole's."""
    of_whole = draw_limit(rows.whole, sum(cases.total() for cases in periods.values()))
    samples, whole = {}, []
    spans = list(periods)
    for span in spans[:DRIFT_PERIODS]:
        limit = max(of_whole, draw_limit(rows.period, periods[span].total()))
        samples[span] = draws_below(database, source, replace(filters, since=span[0], until=span[1]), limit)
        whole += [id for id, draw in samples[span].items() if draw < of_whole]
    if older := spans[DRIFT_PERIODS:]:
        whole += draws_below(database, source, replace(filters, until=older[0][1]), of_whole)
    return samples, whole


def _span(time: datetime, period: Period, filters: Filters) -> _Span:
    """The period that holds this time, cut to the time that was asked for."""
    start = time.replace(hour=time.hour if period == "hour" else 0, minute=0, second=0, microsecond=0)
    if period == "hour":
        end = start + timedelta(hours=1)
    elif period == "day":
        end = start + timedelta(days=1)
    elif period == "week":
        start -= timedelta(days=start.weekday())
        end = start + timedelta(days=7)
    else:
        start = start.replace(day=1)
        end = (start + timedelta(days=31)).replace(day=1)
    return max(start, in_utc(filters.since or start)), min(end, in_utc(filters.until or end))
