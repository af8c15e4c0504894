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
from truthserum.arrays import Integers
from truthserum.errors import InputError
from truthserum.measures.figures import Estimate
from truthserum.measures.scores import Truth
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
    classes = training.table_schema.classes
    positions = {label: position for position, label in enumerate(classes)}
    known = [case for case in cases if case.outcome is not None]
    truth = Truth(
        labels=np.array([positions[case.outcome or ""] for case in known], dtype=np.int64),
        classes=classes,
        objective=training.objective,
        counts=np.array([cases[case] for case in known], dtype=np.int64),
    )

    def answers(policy: Policy | None) -> Integers:
        return np.array([positions[_answer(case, policy)] for case in known], dtype=np.int64)

    def rule_score(policy: Policy) -> RuleScore:
        given = answers(policy)
        overturned = (cases[case] for case in cases if _answer(case, policy) != _answer(case, "majority"))
        accuracy = truth.accuracy(given).value if known else None
        return RuleScore(accuracy, sum(overturned), **dict(truth.change(given, answers("majority"))))

    labels, support, constant = answers(None), truth.support, truth.best_constant() if known else None
    unreferred = np.array([not case.referred for case in known], dtype=bool)
    return Score(
        since=span[0],
        until=span[1],
        decisions=cases.total(),
        outcomes=int(support.sum()),
        outcome_share=int(support.sum()) / cases.total(),
        accuracy=truth.accuracy(labels).value if known else None,
        rules={policy: rule_score(policy) for policy in policies},
        drift=drift,
        score=truth.score(labels).value if known else None,
        constant_label=constant.label if constant else None,
        constant_score=constant.score if constant else None,
        classes={
            label: ClassScore(
                int(support[at]), _value(truth.precision(labels, at)), _value(truth.recall(labels, at))
            )
            for label, at in positions.items()
        },
        referred_share=sum(count for case, count in cases.items() if case.referred) / cases.total(),
        unreferred_error=_value(truth.rate_among(labels != truth.labels, unreferred)),
    )


def _answer(case: Case, policy: Policy | None) -> str:
    """With no policy, the label that was served."""
    return _dissenting(case.dissent).get(policy, case.label)


@lru_cache(maxsize=4096)
def _dissenting(dissent: str | None) -> dict[Policy | None, str]:
    return orjson.loads(dissent) if dissent else {}


def _value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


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
