"""The figures of the voters that the user brought: who is right, and who copies whom."""

from collections.abc import Sequence

import numpy as np

from truthserum.aggregation.jury.agreement import agreement_of
from truthserum.aggregation.jury.fitting import MAX_TABLE_CELLS, fit_jury
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.measures.jury import Juror, JuryFigures, Mistake
from truthserum.rules.verdict import softmax
from truthserum_training.dataset.preparing import Dataset

_MISTAKES = 3


def jury_figures(matrix: Integers, voters: Sequence[str], dataset: Dataset) -> JuryFigures | None:
    """`matrix` has the votes of the last `voters`, on the labelled rows and then the others."""
    classes, labels, brought = dataset.schema.classes, dataset.labels, matrix.shape[1]
    votes, names = Votes.from_matrix(matrix, len(classes)), voters[len(voters) - brought :]
    if brought < 2 or not len(votes.vote) or brought * len(classes) ** 2 > MAX_TABLE_CELLS:
        return None
    if len(labels):
        agreement = agreement_of(votes)
        confusions = votes.on(np.arange(len(labels))).confusions(np.eye(len(classes))[labels])
    else:
        jury = fit_jury(votes)
        agreement, confusions = jury.agreement, votes.confusions(softmax(votes.scores(-jury.leads)))
    jurors = [
        Juror(
            name=name,
            votes=int(cast),
            accuracy=float(own.trace() / own.sum()) if own.any() else None,
            mistakes=_mistakes(own, classes),
        )
        for name, cast, own in zip(names, votes.cast, confusions, strict=True)
    ]
    return JuryFigures(
        measured=bool(len(labels)),
        jurors=sorted(jurors, key=lambda juror: -(juror.accuracy or 0)),
        copies=[[names[voter] for voter in group] for group in agreement.copies],
    )


def _mistakes(confusions: Floats, classes: Sequence[str]) -> list[Mistake]:
    """`confusions` is (vote, true class)."""
    wrong = confusions * (1 - np.eye(len(classes)))
    commonest = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES], wrong.shape)
    return [
        Mistake(
            true=classes[true], vote=classes[vote], share=float(wrong[vote, true] / confusions[:, true].sum())
        )
        for vote, true in zip(*commonest, strict=True)
        if wrong[vote, true] >= 1
    ]
