"""From decisions and true labels to figures."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.decisions.batch import Decisions, Evidence
from truthserum.measures import statistics
from truthserum.measures.figures import Comparison, Figures, RuleFigures, Scores, Subset, VoterFigures
from truthserum.rules import Policy
from truthserum.rules.majority import ABSTAIN, NOBODY, Tally
from truthserum_training.evaluation import plot_data, scores

UNSEEN = -1
"""A true label that is no class of the model."""

Name = TypeVar("Name", bound=Policy)


def measure(
    decisions: Decisions, labels: Integers, *, classes: Sequence[str], voters: Sequence[str]
) -> Figures:
    """`labels` is (rows,), with at least one row. Each is a position in `classes`, or UNSEEN."""
    evidence, count = decisions.evidence, decisions.evidence.count
    unseen = labels == UNSEEN
    # Past the last class, an unseen label matches no answer and no abstention.
    labels = np.where(unseen, len(classes), labels)
    answers = decisions.labels_by_policy
    probabilities: dict[Policy, Floats] = {"majority": _mean_probabilities(evidence)}
    if decisions.verdict is not None:
        probabilities["verdict"] = decisions.verdict.probabilities
    proposed = {rule: ruling.proposed for rule, ruling in decisions.rulings.items()}
    of_voters = [_voter(name, evidence, position, labels) for position, name in enumerate(voters)]
    best_first = np.argsort([-voter.right for voter in of_voters], kind="stable")
    close = high_disagreement(count)
    return Figures(
        rows=len(labels),
        unseen_rows=int(unseen.sum()),
        policy=decisions.policy,
        rules=_rules(answers, probabilities, count.majority, labels),
        proposals=_rules(proposed, {}, count.majority, labels),
        voters=of_voters,
        best_voter=voters[best_first[0]],
        oracle=statistics.share(int((count.votes == labels[:, None]).any(axis=1).sum()), len(labels)),
        commonest_class=statistics.share(int(np.bincount(labels[~unseen], minlength=1).max()), len(labels)),
        high_disagreement=_subset(close, answers, labels),
        low_disagreement=_subset(~close, answers, labels),
        ties=_subset(count.tie, answers, labels),
        surprise=plot_data.surprise(evidence, proposed["surprisingly_popular"], labels, close),
        calibration=[] if decisions.verdict is None else plot_data.calibration(decisions.verdict, labels),
        confusion=plot_data.confusion(decisions.label, labels, classes),
        agreement=plot_data.agreement(count.votes, best_first, voters),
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
    answers: Mapping[Name, Integers],
    probabilities: Mapping[Policy, Floats],
    majority: Integers,
    labels: Integers,
) -> dict[Name, RuleFigures]:
    challengers = [name for name in answers if name != "majority"]
    changes = [plot_data.change(answers[name], majority, labels) for name in challengers]
    p_values = [statistics.mcnemar(change.fixed, change.broken) for change in changes]
    comparisons: dict[Policy, Comparison] = {
        name: Comparison(
            **dict(change),
            overturned=int((answers[name] != majority).sum()),
            gain=statistics.gain(np.subtract(answers[name] == labels, majority == labels, dtype=float)),
            p_value=p_value,
            adjusted_p_value=adjusted,
        )
        for name, change, p_value, adjusted in zip(
            challengers, changes, p_values, statistics.holm(p_values), strict=True
        )
    }
    return {
        name: RuleFigures(
            **dict(_scores(given, probabilities.get(name), labels)), against_majority=comparisons.get(name)
        )
        for name, given in answers.items()
    }


def _voter(name: str, evidence: Evidence, position: int, labels: Integers) -> VoterFigures:
    votes = evidence.count.votes[:, position]
    voted = votes != ABSTAIN
    own = None
    if voted.any():
        own = _scores(votes[voted], evidence.probabilities[voted, position], labels[voted])
    return VoterFigures(name=name, voted=int(voted.sum()), right=int((votes == labels).sum()), scores=own)


def _scores(answers: Integers, probabilities: Floats | None, labels: Integers) -> Scores:
    return Scores(
        accuracy=statistics.share(int((answers == labels).sum()), len(labels)),
        macro_f1=scores.macro_f1(answers, labels),
        log_loss=None if probabilities is None else scores.log_loss(_of_true_class(probabilities, labels)),
    )


def _of_true_class(probabilities: Floats, labels: Integers) -> Floats:
    known = labels < probabilities.shape[1]
    return np.where(known, probabilities[np.arange(len(labels)), labels * known], 0.0)


def _mean_probabilities(evidence: Evidence) -> Floats:
    voted = evidence.count.votes != ABSTAIN
    cast = voted.sum(axis=1, keepdims=True)
    total = evidence.probabilities.sum(axis=1, where=voted[:, :, None])
    return np.where(cast > 0, total / np.maximum(cast, 1), evidence.count.posterior)


def _subset(rows: Flags, answers: Mapping[Policy, Integers], labels: Integers) -> Subset:
    right = {name: int((given == labels)[rows].sum()) for name, given in answers.items()}
    return Subset(rows=int(rows.sum()), right=right)
