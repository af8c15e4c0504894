"""From decisions and true labels to figures."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.decisions.batch import Decisions, Evidence
from truthserum.measures import statistics
from truthserum.measures.figures import (
    Figures,
    ReferralFigures,
    ReferredLabel,
    RuleFigures,
    Subset,
    VoterFigures,
)
from truthserum.measures.objective import Objective
from truthserum.measures.scores import Truth
from truthserum.rules import Policy
from truthserum.rules.majority import ABSTAIN, NOBODY, Tally
from truthserum_training.evaluation import per_class, plot_data

UNSEEN = -1
"""A true label that is no class of the model."""

Name = TypeVar("Name", bound=Policy)


def measure(
    decisions: Decisions,
    labels: Integers,
    *,
    classes: Sequence[str],
    voters: Sequence[str],
    objective: Objective | None = None,
    groups: Integers | None = None,
) -> Figures:
    """`labels` is (rows,), with at least one row. Each is a position in `classes`, or UNSEEN."""
    evidence, count, verdict = decisions.evidence, decisions.evidence.count, decisions.verdict
    unseen = labels == UNSEEN
    # Past the last class, an unseen label matches no answer and no abstention.
    labels = np.where(unseen, len(classes), labels)
    truth = Truth(labels=labels, classes=classes, objective=objective or Objective(), groups=groups)
    answers = decisions.labels_by_policy
    probabilities: dict[Policy, Floats] = {"majority": _mean_probabilities(evidence)}
    if verdict is not None:
        probabilities["verdict"] = verdict.probabilities
    ranking = probabilities.get("verdict", probabilities["majority"])
    proposed = {rule: ruling.proposed for rule, ruling in decisions.rulings.items()}
    of_voters = [_voter(name, evidence, position, truth) for position, name in enumerate(voters)]
    best_first = np.argsort([-voter.right for voter in of_voters], kind="stable")
    close, confidence, right = high_disagreement(count), decisions.confidence, decisions.label == labels
    return Figures(
        rows=len(labels),
        groups=None if groups is None else len(np.unique(groups)),
        unseen_rows=int(unseen.sum()),
        objective=truth.objective,
        policy=decisions.policy,
        constant=truth.best_constant(),
        rules=_rules(answers, probabilities, count.majority, truth),
        proposals=_rules(proposed, {}, count.majority, truth),
        voters=of_voters,
        best_voter=voters[best_first[0]],
        oracle=truth.rate((count.votes == labels[:, None]).any(axis=1)),
        commonest_class=truth.rate(labels == truth.support[:-1].argmax()),
        high_disagreement=_subset(close, answers, labels),
        low_disagreement=_subset(~close, answers, labels),
        ties=_subset(count.tie, answers, labels),
        surprise=plot_data.surprise(evidence, proposed["surprisingly_popular"], truth, close),
        calibration=[] if confidence is None else plot_data.calibration(confidence, right, truth),
        confusion=plot_data.confusion(decisions.label, labels, classes),
        agreement=plot_data.agreement(count.votes, best_first, voters),
        classes=per_class.class_figures(decisions.label, count.majority, ranking, truth),
        curves=per_class.curves(ranking, truth),
        error_curve=None if confidence is None else plot_data.error_curve(confidence, ~right),
        referral=None if decisions.refer_below is None else _referral(decisions, truth),
    )


def high_disagreement(count: Tally) -> Flags:
    """(rows,): whether the majority leads the runner-up by at most one vote, or a fifth of those cast.

    With two classes and 15 voters this is the MTS paper's line: a majority of 8 or 9.
    """
    rows = np.arange(len(count.majority))
    lead = count.counts[rows, count.majority] - count.counts[rows, count.runner_up]
    close: Flags = count.tie | (count.runner_up != NOBODY) & (
        5 * lead <= np.maximum(count.counts.sum(axis=1), 5)
    )
    return close


def _rules(
    answers: Mapping[Name, Integers], probabilities: Mapping[Policy, Floats], majority: Integers, truth: Truth
) -> dict[Name, RuleFigures]:
    alone = {name: truth.compare(given, majority) for name, given in answers.items() if name != "majority"}
    adjusted = statistics.holm([comparison.p_value for comparison in alone.values()])
    comparisons = {
        name: comparison.model_copy(update={"adjusted_p_value": p_value})
        for (name, comparison), p_value in zip(alone.items(), adjusted, strict=True)
    }
    return {
        name: RuleFigures(
            **dict(truth.scores(given, probabilities.get(name))), against_majority=comparisons.get(name)
        )
        for name, given in answers.items()
    }


def _voter(name: str, evidence: Evidence, position: int, truth: Truth) -> VoterFigures:
    votes = evidence.count.votes[:, position]
    voted = votes != ABSTAIN
    own = (
        truth.among(voted).scores(votes[voted], evidence.probabilities[voted, position])
        if voted.any()
        else None
    )
    return VoterFigures(
        name=name, voted=int(voted.sum()), right=int((votes == truth.labels).sum()), scores=own
    )


def _referral(decisions: Decisions, truth: Truth) -> ReferralFigures:
    served, referred = decisions.label, decisions.referred
    wrong, rest = served != truth.labels, ~referred
    labels = [
        ReferredLabel(
            label=truth.classes[label],
            decided=truth.count(served == label),
            referred=truth.count((served == label) & referred),
            wrong=truth.count((served == label) & rest & wrong),
        )
        for label in np.unique(served)
    ]
    return ReferralFigures(
        referred=truth.rate(referred),
        error=truth.rate_among(wrong, rest),
        score=truth.among(rest).score(served[rest]) if rest.any() else None,
        labels=sorted(labels, key=lambda one: -one.referred),
    )


def _mean_probabilities(evidence: Evidence) -> Floats:
    voted = evidence.count.votes != ABSTAIN
    cast = voted.sum(axis=1, keepdims=True)
    total = evidence.probabilities.sum(axis=1, where=voted[:, :, None])
    return np.where(cast > 0, total / np.maximum(cast, 1), evidence.count.posterior)


def _subset(rows: Flags, answers: Mapping[Policy, Integers], labels: Integers) -> Subset:
    right = {name: int((given == labels)[rows].sum()) for name, given in answers.items()}
    return Subset(rows=int(rows.sum()), right=right)
