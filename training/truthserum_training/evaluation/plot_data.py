"""The counts behind the report's plots, cut to a size that can be read."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from truthserum.arrays import Flags, Integers
from truthserum.decisions.batch import Evidence, Verdict
from truthserum.measures import statistics
from truthserum.measures.figures import Agreement, CalibrationBin, Change, Confusion, SurpriseBin
from truthserum.rules.majority import ABSTAIN

MOST_SHOWN = 20
"""Classes in the confusion matrix, and voters in the agreement matrix."""

_SURPRISE_EDGES = (0.0, 0.025, 0.05, 0.1, 0.2, 0.4, 1.0)
_CALIBRATION_BINS = 10


def change(answers: Integers, majority: Integers, labels: Integers) -> Change:
    overturned = answers != majority
    return Change(
        fixed=int((overturned & (answers == labels)).sum()),
        broken=int((overturned & (majority == labels)).sum()),
    )


def surprise(evidence: Evidence, proposed: Integers, labels: Integers, close: Flags) -> list[SurpriseBin]:
    """The MTS paper's Fig. 2: rows fixed and broken, by the surprise of the proposed class."""
    count = evidence.count
    surprises = (count.posterior - evidence.beliefs.prior)[np.arange(len(labels)), proposed]
    bins = np.digitize(surprises, _SURPRISE_EDGES[1:-1], right=True)

    def among(rows: Flags) -> Change:
        return change(proposed[rows], count.majority[rows], labels[rows])

    return [
        SurpriseBin(
            low=low, high=high, all_rows=among(bins == at), high_disagreement=among(close & (bins == at))
        )
        for at, (low, high) in enumerate(pairwise(_SURPRISE_EDGES))
    ]


def calibration(verdict: Verdict, labels: Integers) -> list[CalibrationBin]:
    """Equally wide bins of confidence, less the empty ones."""
    confidence, right = verdict.probabilities.max(axis=1), verdict.label == labels
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return [
        CalibrationBin(
            rows=int(rows.sum()),
            confidence=float(confidence[rows].mean()),
            accuracy=statistics.share(int(right[rows].sum()), int(rows.sum())),
        )
        for rows in (bins == at for at in np.unique(bins))
    ]


def confusion(answers: Integers, labels: Integers, classes: Sequence[str]) -> Confusion:
    """A label of `len(classes)` is one not seen in training, and is pooled with the rarer classes."""
    support = np.bincount(labels, minlength=len(classes) + 1)
    shown = np.sort(np.argsort(-support[:-1], kind="stable")[:MOST_SHOWN])
    pooled = bool(len(shown) < len(classes) or support[-1])
    place, size = np.full(len(classes) + 1, len(shown)), len(shown) + pooled
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[labels] * size + place[answers], minlength=size**2).reshape(size, size)
    return Confusion(classes=[classes[position] for position in shown], pooled=pooled, counts=counts.tolist())


def agreement(votes: Integers, best_first: Integers, voters: Sequence[str]) -> Agreement:
    shown = np.sort(best_first[:MOST_SHOWN])
    of_voters = np.ascontiguousarray(votes[:, shown].T)

    def alike(one: Integers, other: Integers) -> float | None:
        both = (one != ABSTAIN) & (other != ABSTAIN)
        return round(float((one == other)[both].mean()), 4) if both.any() else None

    return Agreement(
        voters=[voters[position] for position in shown],
        shares=[[alike(one, other) for other in of_voters] for one in of_voters],
    )
