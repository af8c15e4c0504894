"""How well each class is found: by the served label, and by ranking the rows."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.figures import ClassFigures, Curve
from truthserum_training.evaluation.scores import Truth

_MOST_CURVES = 4
_FEWEST_FOR_A_CURVE = 5
_CURVE_POINTS = 40


@dataclass(frozen=True)
class _Ranking:
    """For each probability, from the highest down: the rows picked so far, and the hits among them."""

    picked: Integers
    hits: Integers

    @classmethod
    def of(cls, probability: Floats, members: Flags) -> "_Ranking":
        order = np.argsort(-probability, kind="stable")
        ends = np.flatnonzero(np.diff(probability[order], append=-1))
        return cls(ends + 1, np.cumsum(members[order], dtype=np.int64)[ends])

    @property
    def precision(self) -> Floats:
        return self.hits / self.picked

    @property
    def recall(self) -> Floats:
        recall: Floats = self.hits / self.hits[-1]
        return recall

    @property
    def roc_auc(self) -> float:
        misses = self.picked - self.hits
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, misses / misses[-1])))

    @property
    def average_precision(self) -> float:
        return float(self.precision @ np.diff(self.recall, prepend=0))


def class_figures(answers: Integers, probabilities: Floats, truth: Truth) -> list[ClassFigures]:
    found, right = [], answers == truth.labels
    for position, label in enumerate(truth.classes):
        members, decided = truth.labels == position, answers == position
        ranking = _Ranking.of(probabilities[:, position], members) if 0 < members.mean() < 1 else None
        found.append(
            ClassFigures(
                label=label,
                rows=int(members.sum()),
                decided=int(decided.sum()),
                precision=truth.rate(right, decided),
                recall=truth.rate(right, members),
                roc_auc=None if ranking is None else ranking.roc_auc,
                average_precision=None if ranking is None else ranking.average_precision,
            )
        )
    return found


def curves(probabilities: Floats, truth: Truth) -> list[Curve]:
    """Of the rarest classes that have some rows. The commonest is left out, as nobody searches for it."""
    support = np.bincount(truth.labels, minlength=len(truth.classes))[: len(truth.classes)]
    rarest_first = np.argsort(support, kind="stable")[:-1]
    shown = rarest_first[support[rarest_first] >= _FEWEST_FOR_A_CURVE][:_MOST_CURVES]
    return [
        _curve(truth.classes[position], _Ranking.of(probabilities[:, position], truth.labels == position))
        for position in shown
    ]


def _curve(label: str, ranking: _Ranking) -> Curve:
    picked, steps = ranking.picked / ranking.picked[-1], np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS
    # Even steps along the axes of both plots.
    points = np.union1d(np.searchsorted(ranking.recall, steps), np.searchsorted(picked, steps))
    return Curve(
        label=label,
        share=float(ranking.precision[-1]),
        picked=picked[points].round(4).tolist(),
        precision=ranking.precision[points].round(4).tolist(),
        recall=ranking.recall[points].round(4).tolist(),
    )
