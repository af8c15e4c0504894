"""The scorecard: how a model and each of its rules do on the decisions whose outcome is known."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import orjson

from truthserum.api.audit import ClassScore, Drift, Period, RuleScore, Score, VersionScore
from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.rules import POLICIES, Policy
from truthserum_service.audit.ids import in_utc, start_of_day
from truthserum_service.audit.reading import Filters, fetch, ids_of, list_sources
from truthserum_service.audit.scoring.drift import BinnedRecords
from truthserum_service.audit.scoring.groups import compare_by
from truthserum_service.audit.scoring.sampling import draw_limit, draws_below, records_of
from truthserum_service.audit.scoring.tallies import Case, daily_tallies
from truthserum_service.audit.sources import Source, Training
from truthserum_service.audit.store.database import Database

DRIFT_PERIODS = 31
"""Drift reads records, so only this many of a version's newest periods have it."""

_DRIFT_ROWS = 2000
"""Shared among a scorecard's periods, and again among its versions, within the bounds below."""

_FEWEST_DRIFT_ROWS, _MOST_DRIFT_ROWS = 50, 1000

_Span = tuple[datetime, datetime]
_Periods = Mapping[_Span, Counter[Case]]


class _DriftRows(NamedTuple):
    period: int
    whole: int


def score_versions(
    database: Database, filters: Filters, period: Period, by: str | None = None
) -> list[VersionScore]:
    counted = [
        (source, periods)
        for source in list_sources(database, filters)
        if source.training and (periods := _periods(database, source, filters, period))
    ]
    samples = sum(min(len(periods), DRIFT_PERIODS) for _, periods in counted)
    drift_rows = _DriftRows(period=_share_of_drift_rows(samples), whole=_share_of_drift_rows(len(counted)))
    scores = [
        _score_version(database, source, filters, periods, drift_rows, by) for source, periods in counted
    ]
    if by is not None and scores and not any(score.by for score in scores):
        raise InputError(f"No recorded input has the key {shown(by)}, so there are no groups to compare.")
    return scores


def _share_of_drift_rows(samples: int) -> int:
    return int(np.clip(_DRIFT_ROWS / max(samples, 1), _FEWEST_DRIFT_ROWS, _MOST_DRIFT_ROWS))


def _periods(database: Database, source: Source, filters: Filters, period: Period) -> _Periods:
    """Newest first."""
    periods: defaultdict[_Span, Counter[Case]] = defaultdict(Counter)
    for day, cases in sorted(daily_tallies(database, source, filters).items(), reverse=True):
        periods[_span(start_of_day(day), period, filters)].update(cases)
    return periods


def _score_version(
    database: Database,
    source: Source,
    filters: Filters,
    periods: _Periods,
    drift_rows: _DriftRows,
    by: str | None,
) -> VersionScore:
    training, policies = source.trained, _policies(database, source)
    drifts, drift = _drifts(database, source, filters, periods, drift_rows)
    cases: Counter[Case] = Counter()
    for own in periods.values():
        cases.update(own)
    return VersionScore(
        version=source.version or 0,
        bundle_hash=source.bundle_hash or "",
        held_out_accuracy=training.held_out_accuracy,
        total=_score((min(periods)[0], max(periods)[1]), cases, training, policies, drift),
        periods=[_score(span, own, training, policies, drifts.get(span)) for span, own in periods.items()],
        objective=training.objective,
        held_out_score=training.held_out_score,
        by=None if by is None else compare_by(database, source, filters, by, cases.total()),
    )


def _policies(database: Database, source: Source) -> list[Policy]:
    """Those that this source has, as any of its decisions shows."""
    with database.reading() as connection:
        found = next(fetch(connection, connection.scalars(ids_of(source.key, []).limit(1)).all()), [])
    return [policy for row in found for policy in POLICIES if orjson.loads(row.decision).get(policy)]


def _drifts(
    database: Database, source: Source, filters: Filters, periods: _Periods, rows: _DriftRows
) -> tuple[dict[_Span, Drift | None], Drift | None]:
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
    binned = BinnedRecords(source.trained, records_of(database, sorted(set(whole).union(*samples.values()))))
    return {span: binned.drift(ids) for span, ids in samples.items()}, binned.drift(whole)


def _score(
    span: _Span, cases: Counter[Case], training: Training, policies: Sequence[Policy], drift: Drift | None
) -> Score:
    classes, objective = training.table_schema.classes, training.objective
    positions = {label: position for position, label in enumerate(classes)}
    confusion = np.zeros((len(classes), len(classes)), dtype=np.int64)
    known = Counter({case: count for case, count in cases.items() if case.outcome is not None})
    for case, count in known.items():
        confusion[positions[case.outcome or ""], positions[case.label]] += count
    true, decided, right = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    unreferred = {case: count for case, count in known.items() if not case.referred}
    constant_label, constant_score = objective.best_constant(true, classes) if known else (None, None)
    return Score(
        since=span[0],
        until=span[1],
        decisions=cases.total(),
        outcomes=known.total(),
        outcome_share=known.total() / cases.total(),
        accuracy=_share(right.sum(), known.total()),
        rules={policy: _rule_score(policy, cases, known.total()) for policy in policies},
        drift=drift,
        score=objective.score(confusion, classes) if known else None,
        constant_label=constant_label,
        constant_score=constant_score,
        classes={
            label: ClassScore(int(true[at]), _share(right[at], decided[at]), _share(right[at], true[at]))
            for label, at in positions.items()
        },
        referred_share=sum(count for case, count in cases.items() if case.referred) / cases.total(),
        unreferred_error=_share(
            sum(count for case, count in unreferred.items() if case.label != case.outcome),
            sum(unreferred.values()),
        ),
    )


def _rule_score(policy: Policy, cases: Counter[Case], outcomes: int) -> RuleScore:
    right = overturned = fixed = broken = 0
    for (label, dissent, _, outcome), count in cases.items():
        answers = _answers(dissent)
        answer, majority = answers.get(policy, label), answers.get("majority", label)
        right += count * (answer == outcome)
        if answer != majority:
            overturned += count
            fixed += count * (answer == outcome)
            broken += count * (majority == outcome)
    return RuleScore(_share(right, outcomes), overturned, fixed, broken)


@lru_cache(maxsize=4096)
def _answers(dissent: str | None) -> dict[Policy, str]:
    return orjson.loads(dissent) if dissent else {}


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _span(start: datetime, period: Period, filters: Filters) -> _Span:
    """The period that holds the day with this `start`, cut to the time that was asked for."""
    if period == "day":
        end = start + timedelta(days=1)
    elif period == "week":
        start -= timedelta(days=start.weekday())
        end = start + timedelta(days=7)
    else:
        start = start.replace(day=1)
        end = (start + timedelta(days=31)).replace(day=1)
    return max(start, in_utc(filters.since or start)), min(end, in_utc(filters.until or end))
