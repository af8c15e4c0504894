"""The counts behind the report's plots, cut to a size that can be read."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.decisions.batch import Evidence
from truthserum.measures.figures import Agreement, CalibrationBin, Change, Confusion, ErrorCurve, SurpriseBin
from truthserum.measures.scores import Truth
from truthserum.rules.majority import ABSTAIN

MOST_SHOWN = 20
"""Classes in the confusion matrix, and voters in the agreement matrix."""

_SURPRISE_EDGES = (0.0, 0.025, 0.05, 0.1, 0.2, 0.4, 1.0)
_CALIBRATION_BINS = 10
_ERROR_POINTS = 50


def surprise(evidence: Evidence, proposed: Integers, truth: Truth, close: Flags) -> list[SurpriseBin]:
    """The MTS paper's Fig. 2: rows fixed and broken, by the surprise of the proposed class."""
    count = evidence.count
    surprises = (count.posterior - evidence.beliefs.prior)[np.arange(len(proposed)), proposed]
    bins = np.digitize(surprises, _SURPRISE_EDGES[1:-1], right=True)

    def among(rows: Flags) -> Change:
        return truth.among(rows).change(proposed[rows], count.majority[rows])

    return [
        SurpriseBin(
            low=low, high=high, all_rows=among(bins == at), high_disagreement=among(close & (bins == at))
        )
        for at, (low, high) in enumerate(pairwise(_SURPRISE_EDGES))
    ]


def calibration(confidence: Floats, right: Flags, truth: Truth) -> list[CalibrationBin]:
    """Equally wide bins of the served label's confidence, less the empty ones."""
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return [
        CalibrationBin(
            rows=int(rows.sum()),
            confidence=float(confidence[rows].mean()),
            accuracy=truth.among(rows).rate(right[rows]),
        )
        for rows in (bins == at for at in np.unique(bins))
    ]


def error_curve(confidence: Floats, wrong: Flags) -> ErrorCurve:
    order = np.argsort(-confidence, kind="stable")
    # Rows that are equally sure are referred together.
    possible = np.flatnonzero(np.diff(confidence[order], append=-1)) + 1
    wanted = len(order) * np.arange(1, _ERROR_POINTS + 1) // _ERROR_POINTS
    kept = np.unique(possible[np.searchsorted(possible, wanted)])[::-1]
    error = np.cumsum(wrong[order])[kept - 1] / kept
    return ErrorCurve(referred=(1 - kept / len(order)).round(4).tolist(), error=error.round(4).tolist())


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
