"""The figures of a file of votes: how right its decisions are, and each label's true share."""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.checked import outside_the_draw
from truthserum.aggregation.deciding import Aggregation
from truthserum.aggregation.files import VoteFile
from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.costs import grades_of
from truthserum.measures.figures import Estimate
from truthserum.measures.groups import divide
from truthserum.measures.objective import Objective
from truthserum.measures.sampling import differ_in_groups, why_not_random
from truthserum.measures.scores import Truth
from truthserum.measures.shares import Difference, Shares, Stratum, differences, true_mean, true_shares
from truthserum.rules import Policy
from truthserum.rules.majority import ABSTAIN

_NO_LABELS = "No item has a true label."
_UNFINISHED = "most items marked in `check` are blank, so fill in those that the votes got right too"


class Summary(Shares):
    """`accuracy` and `score` are held out, and None unless the labelled items can be a random sample."""

    labels: list[str]
    overturned: int
    unreadable: dict[str, int]  # by voter, the votes that name no one label
    accuracy: dict[Policy, Estimate] | None
    score: dict[Policy, Estimate] | None  # by the objective
    groups: dict[str, Shares] | None
    differences: list[Difference] | None


@dataclass(frozen=True)
class _Sample:
    """The labelled items are a random sample within each stratum. Arrays have a row for each item."""

    file: VoteFile
    predictions: Floats
    stratum: Integers
    reason: str | None  # why they are none
    grades: Floats | None  # (labels,)

    def shares(self, rows: Flags) -> Shares:
        truth = self.file.truth
        counts = Shares(items=int(rows.sum()), labelled=int((truth[rows] != ABSTAIN).sum()))
        strata = [self._stratum(rows & (self.stratum == number)) for number in np.unique(self.stratum[rows])]
        if self.reason or (found := true_shares(strata)) is None:
            lacking = "Some groups have no item with a true label." if counts.labelled else _NO_LABELS
            return counts.model_copy(update={"reason": self.reason or lacking})
        return counts.model_copy(
            update={
                "shares": dict(zip(self.file.labels, found, strict=True)),
                "mean_grade": None if self.grades is None else true_mean(strata, self.grades),
            }
        )

    def _stratum(self, rows: Flags) -> Stratum:
        checked = rows & (self.file.truth != ABSTAIN)
        return Stratum(
            items=int(rows.sum()),
            mean_prediction=self.predictions[rows].mean(axis=0),
            predictions=self.predictions[checked],
            truth=np.eye(len(self.file.labels))[self.file.truth[checked]],
        )


def summary_of(file: VoteFile, aggregation: Aggregation, objective: Objective) -> Summary:
    gather, known = aggregation.gather, file.truth != ABSTAIN
    voted = gather(lambda decisions: decisions.evidence.count.cast) > 0
    answers: dict[Policy, Integers] = {
        "majority": gather(lambda decisions: decisions.evidence.count.majority),
        aggregation.policy: gather(lambda decisions: decisions.label),
    }
    predictions = gather(
        lambda own: own.verdict.probabilities if own.verdict else own.evidence.count.posterior
    )
    names, group = ([], np.zeros(len(known), np.int64)) if file.groups is None else divide(file.groups)
    stratum, reason = _strata(file, group)
    grades = grades_of(file.labels) if objective.name == "distance" else None
    sample = _Sample(file, predictions, stratum, reason, grades)
    groups = {name: sample.shares(group == number) for number, (_, name) in enumerate(names)}

    # Accuracy needs one sample of all the items, and not one of each group.
    measured = known & (stratum == 0) & (reason is None) & (stratum.max() == 0)
    truth = Truth(labels=file.truth[measured], classes=file.labels, objective=objective)
    given = {policy: np.where(voted, own, len(file.labels))[measured] for policy, own in answers.items()}
    return Summary(
        **dict(sample.shares(np.ones_like(known))),
        labels=file.labels,
        overturned=int((voted & (answers[aggregation.policy] != answers["majority"])).sum()),
        unreadable={
            name: count for name, count in zip(file.voters, file.unreadable.tolist(), strict=True) if count
        },
        accuracy={policy: truth.accuracy(own) for policy, own in given.items()} if measured.any() else None,
        score={policy: truth.score(own) for policy, own in given.items()} if measured.any() else None,
        groups=groups or None,
        differences=differences(groups) if groups else None,
    )


def _strata(file: VoteFile, group: Integers) -> tuple[Integers, str | None]:
    """Each item's stratum, and why its labelled items are no random sample of it, if they are none.

    They may be one sample, or one of each group. Those in stratum -1 stand only for themselves.
    """
    votes, known = file.votes.without_abstentions(), file.truth != ABSTAIN
    apart = outside_the_draw(votes, file.truth, file.picked)
    stratum = np.where(apart, -1, group if differ_in_groups(group, known & ~apart) else 0)
    causes = (
        why_not_random(votes.counts[stratum == number], file.truth[stratum == number])
        for number in np.unique(stratum)
    )
    cause = _UNFINISHED if known.any() and apart[known].all() else next(filter(None, causes), None)
    return stratum, cause and f"The labelled items are no random sample: {cause}."
