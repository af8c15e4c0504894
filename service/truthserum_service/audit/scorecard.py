"""The scorecard: how each rule does on the decisions whose outcome is known."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import Date, and_, func, select

from truthserum.api.audit import Period, RuleScore, Score, VersionScore
from truthserum.rules import POLICIES
from truthserum_service.audit.database import Database
from truthserum_service.audit.drift import measure_drift
from truthserum_service.audit.ids import in_utc
from truthserum_service.audit.reading import Condition, Filters, list_sources
from truthserum_service.audit.tables import decisions, outcomes
from truthserum_service.audit.training import Training
from truthserum_service.audit.writing import Source

DRIFT_PERIODS = 31
"""Drift reads rows, so only this many of a version's newest periods have it."""

_Span = tuple[datetime, datetime]


def score_versions(database: Database, filters: Filters, period: Period) -> list[VersionScore]:
    scores = (_score_version(database, source, filters, period) for source in list_sources(database, filters))
    return [score for score in scores if score is not None]


def _score_version(
    database: Database, source: Source, filters: Filters, period: Period
) -> VersionScore | None:
    if source.version is None or source.bundle_hash is None or source.training is None:
        return None
    periods: defaultdict[_Span, Counter[str]] = defaultdict(Counter)
    for day, counts in _daily_counts(database, source, filters).items():
        periods[_span(day, period, filters)].update(counts)
    if not periods:
        return None
    training = Training.model_validate_json(source.training)

    def score(span: _Span, counts: Counter[str], *, with_drift: bool = True) -> Score:
        within = replace(filters, since=span[0], until=span[1])
        return Score(
            since=span[0],
            until=span[1],
            decisions=counts["decisions"],
            outcomes=counts["outcomes"],
            outcome_share=counts["outcomes"] / counts["decisions"],
            accuracy=_accuracy(counts, "label"),
            rules={
                rule: RuleScore(
                    accuracy=_accuracy(counts, rule),
                    overturned=counts[f"{rule}_overturned"],
                    fixed=counts[f"{rule}_fixed"],
                    broken=counts[f"{rule}_broken"],
                )
                for rule in POLICIES
                if counts[f"{rule}_answered"]
            },
            drift=measure_drift(database, source, training, within) if with_drift else None,
        )

    spans = sorted(periods, reverse=True)
    scores = [score(span, periods[span], with_drift=age < DRIFT_PERIODS) for age, span in enumerate(spans)]
    total = (
        scores[0] if len(spans) == 1 else score((spans[-1][0], spans[0][1]), sum(periods.values(), Counter()))
    )
    return VersionScore(source.version, source.bundle_hash, training.held_out_accuracy, total, scores)


def _accuracy(counts: Counter[str], answer: str) -> float | None:
    return counts[f"{answer}_right"] / counts["outcomes"] if counts["outcomes"] else None


def _daily_counts(database: Database, source: Source, filters: Filters) -> dict[date, dict[str, int]]:
    truth, majority = outcomes.c.label, decisions.c.majority
    counted: dict[str, Condition] = {
        "outcomes": truth.is_not(None),
        "label_right": decisions.c.label == truth,
    }
    for rule in POLICIES:
        answer = decisions.c[rule]
        counted |= {
            f"{rule}_answered": answer.is_not(None),
            f"{rule}_right": answer == truth,
            f"{rule}_overturned": answer != majority,
            f"{rule}_fixed": and_(answer != majority, answer == truth),
            f"{rule}_broken": and_(answer != majority, majority == truth),
        }
    day = func.date(decisions.c.time, type_=Date)
    query = (
        select(day, func.count(), *(func.count().filter(condition) for condition in counted.values()))
        .outerjoin_from(decisions, outcomes)
        .where(decisions.c.source == source.key, *filters.on_decisions(), *filters.before())
        .group_by(day)
    )
    with database.reading() as connection:
        names = ["decisions", *counted]
        return {row[0]: dict(zip(names, row[1:], strict=True)) for row in connection.execute(query)}


def _span(day: date, period: Period, filters: Filters) -> _Span:
    """The period that holds `day`, cut to the time that was asked for."""
    start = datetime.combine(day, time(), UTC)
    if period == "day":
        end = start + timedelta(days=1)
    elif period == "week":
        start -= timedelta(days=day.weekday())
        end = start + timedelta(days=7)
    else:
        start = start.replace(day=1)
        end = (start + timedelta(days=31)).replace(day=1)
    return max(start, in_utc(filters.since or start)), min(end, in_utc(filters.until or end))
