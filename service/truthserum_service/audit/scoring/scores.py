"""The figures of some decisions, from their outcomes and the weights that those have."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
import orjson

from truthserum.api.audit import ClassScore, Drift, Promise, RuleScore, Score, ScoreChange
from truthserum.arrays import Flags, Integers
from truthserum.measures.costs import grades_of
from truthserum.measures.figures import Estimate
from truthserum.measures.objective import Objective
from truthserum.measures.scores import Truth
from truthserum.measures.shares import Shares, difference, true_mean, true_shares
from truthserum.measures.statistics import wilson
from truthserum.rules import Policy
from truthserum_service.audit.scoring.weighting import Sample, positions_of
from truthserum_service.audit.sources import Training

MOST_SHARES = 200
"""The memory that shares take grows with the cube of the number of classes."""


def score_of(
    span: tuple[datetime, datetime],
    sample: Sample,
    training: Training,
    policies: Sequence[Policy],
    drift: Drift | None,
) -> Score:
    truth, labels = sample.truth(training.objective), sample.labels[sample.known]
    decisions, shares = int(sample.counts.sum()), shares_of(sample, training.objective)
    accuracy = score = constant = None
    if covered := sample.reason is None:
        accuracy = _widened(truth.accuracy(labels), sample.unknown_share())
        plain = training.objective.title == "accuracy"
        score = accuracy if plain else _by_objective(truth, labels, sample.unknown_share())
        constant = truth.best_constant()
    error = _unreferred_error(sample, truth)
    return Score(
        since=span[0],
        until=span[1],
        decisions=decisions,
        outcomes=shares.labelled,
        outcome_share=shares.labelled / decisions,
        accuracy=accuracy.value if accuracy else None,
        accuracy_interval=accuracy,
        score=score.value if score else None,
        score_interval=score,
        shares=shares.shares,
        mean_grade=shares.mean_grade,
        reason=sample.reason,
        assumed_share=sample.assumed / decisions,
        outcomes_until=sample.outcomes_until,
        rules=_rule_scores(sample, truth, policies, covered=covered),
        drift=drift,
        constant_label=constant.label if constant else None,
        constant_score=constant.score if constant else None,
        classes=_class_scores(sample, covered=covered),
        referred_share=int(sample.counts[sample.referred].sum()) / decisions,
        unreferred_error=error.value if error else None,
        unreferred_error_interval=error,
        promise=_promise(error, training.max_error),
    )


def shares_of(sample: Sample, objective: Objective, scale: float = 1) -> Shares:
    """Each of the sample's decisions is one of `scale` that were made."""
    counts = Shares(items=int(sample.counts.sum()), labelled=int(sample.counts[sample.known].sum()))
    if sample.reason or len(sample.classes) > MOST_SHARES:
        return counts.model_copy(update={"reason": sample.reason or f"There are over {MOST_SHARES} labels."})
    strata, unknown, grade = sample.strata(scale), sample.unknown_share(), None
    shares = [_widened(share, unknown) for share in true_shares(strata) or ()]
    if objective.name == "distance" and (grade := true_mean(strata, grades := grades_of(sample.classes))):
        grade = _widened(grade, unknown, grades.min(), grades.max())
    return counts.model_copy(
        update={"shares": dict(zip(sample.classes, shares, strict=True)), "mean_grade": grade}
    )


def change_of(score: Score, earlier: Score) -> ScoreChange | None:
    """None unless the outcomes of both can stand for their decisions."""
    if not (score.score_interval and earlier.score_interval):
        return None
    shares = earlier.shares or {}
    return ScoreChange(
        score=difference(score.score_interval, earlier.score_interval),
        shares={
            label: difference(share, shares[label])
            for label, share in (score.shares or {}).items()
            if label in shares
        },
        mean_grade=score.mean_grade
        and earlier.mean_grade
        and difference(score.mean_grade, earlier.mean_grade),
    )


def _widened(estimate: Estimate, unknown: float, lowest: float = 0, highest: float = 1) -> Estimate:
    """Manski's bounds: the `unknown` share of the decisions may all have the lowest value, or the highest."""
    return Estimate(
        value=estimate.value,
        low=estimate.low + unknown * (lowest - estimate.low),
        high=estimate.high + unknown * (highest - estimate.high),
    )


def _by_objective(truth: Truth, labels: Integers, unknown: float) -> Estimate:
    score, objective, support = truth.score(labels), truth.objective, truth.support
    if objective.costs:
        worst = float(objective.loss_table(support, truth.classes)[:-1, :-1][support[:-1] > 0].max())
        # A small sample often lacks the dearest mistake, so the interval leaves room for one more.
        high = score.high + worst / truth.effective_rows
        return _widened(score.model_copy(update={"high": min(high, worst)}), unknown, 0, worst)
    if objective.name == "balanced" and unknown:
        # The unknown decisions may all be of one rare class.
        unknown = float(np.mean(unknown / (unknown + (1 - unknown) * support[support > 0] / support.sum())))
    return _widened(score, unknown)


def _unreferred_error(sample: Sample, truth: Truth) -> Estimate | None:
    if not sample.covers(sample.referred.astype(np.int64), 2)[0]:
        return None
    wrong, rest = (sample.labels != sample.outcomes)[sample.known], ~sample.referred[sample.known]
    error, rows = truth.among(rest).rate(wrong[rest]), truth.among(rest).effective_rows
    # Without this continuity correction, one mistake in three spot checks would break a promise of 5%.
    low = min(error.low, wilson(max(error.value - 0.5 / rows, 0), rows).low)
    return _widened(error.model_copy(update={"low": low}), sample.unknown_share(~sample.referred))


def _promise(error: Estimate | None, max_error: float | None) -> Promise | None:
    if max_error is None:
        return None
    if error is None or error.low <= max_error < error.high:
        return "unclear"
    return "holding" if error.high <= max_error else "broken"


def _rule_scores(
    sample: Sample, truth: Truth, policies: Sequence[Policy], *, covered: bool
) -> dict[Policy, RuleScore]:
    positions = positions_of(sample.classes)

    def answers(policy: Policy) -> Integers:
        return np.array(
            [positions[_dissenting(case.dissent).get(policy, case.label)] for case in sample.cases]
        )

    scores, majority, totals = {}, answers("majority"), truth.totals
    for policy in policies:
        given = answers(policy)
        right = given[sample.known] == truth.labels
        change = truth.change(given[sample.known], majority[sample.known])
        scores[policy] = RuleScore(
            accuracy=float(totals @ right / totals.sum()) if covered else None,
            overturned=int(sample.counts @ (given != majority)),
            fixed=change.fixed,
            broken=change.broken,
        )
    return scores


def _class_scores(sample: Sample, *, covered: bool) -> dict[str, ClassScore]:
    """A label's precision needs outcomes only for the decisions that were given it."""
    size, known = len(sample.classes), sample.known
    labels, outcomes, counts = sample.labels[known], sample.outcomes[known], sample.counts[known]
    totals = counts * sample.weights[known]
    right = np.bincount(labels, totals * (labels == outcomes), size)

    def rates(among: Integers, measured: Flags | bool) -> list[float | None]:
        sizes = np.bincount(among, totals, size) * measured
        return [float(hits / rows) if rows else None for hits, rows in zip(right, sizes, strict=True)]

    found = np.bincount(outcomes, counts, size).astype(np.int64).tolist()
    scores = map(
        ClassScore, found, rates(labels, sample.covers(sample.labels, size)), rates(outcomes, covered)
    )
    return dict(zip(sample.classes, scores, strict=True))


@lru_cache(maxsize=4096)
def _dissenting(dissent: str | None) -> dict[Policy, str]:
    return orjson.loads(dissent) if dissent else {}
