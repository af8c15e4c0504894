"""How well each class is found: by the served label, and by ranking the rows."""

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.figures import ClassFigures, Curve
from truthserum.measures.scores import Truth

_MOST_CURVES = 4
_FEWEST_FOR_A_CURVE = 5
_CURVE_POINTS = 40


def class_figures(
    answers: Integers, majority: Integers, probabilities: Floats, truth: Truth
) -> list[ClassFigures]:
    found = []
    for position, label in enumerate(truth.classes):
        members, probability = truth.labels == position, probabilities[:, position]
        mixed = 0 < members.mean() < 1
        found.append(
            ClassFigures(
                label=label,
                rows=truth.count(members),
                decided=truth.count(answers == position),
                precision=truth.precision(answers, position),
                recall=truth.recall(answers, position),
                roc_auc=roc_auc_score(members, probability) if mixed else None,
                average_precision=average_precision_score(members, probability) if mixed else None,
                against_majority=truth.among(members).change(answers[members], majority[members]),
            )
        )
    return found


def curves(probabilities: Floats, truth: Truth) -> list[Curve]:
    """Of the rarest classes that have some rows. The commonest is left out, as nobody searches for it."""
    support = truth.support[:-1]
    rarest_first = np.argsort(support, kind="stable")[:-1]
    shown = rarest_first[support[rarest_first] >= _FEWEST_FOR_A_CURVE][:_MOST_CURVES]
    return [_curve(truth.classes[at], probabilities[:, at], truth.labels == at) for at in shown]


def _curve(label: str, probability: Floats, members: Flags) -> Curve:
    precision, recall, thresholds = precision_recall_curve(members, probability)
    # From the highest threshold down, less scikit-learn's last point, at which nothing is picked.
    precision, recall = precision[-2::-1], recall[-2::-1]
    picked = 1 - np.searchsorted(np.sort(probability), thresholds[::-1]) / len(members)
    # Even steps along the axes of both plots.
    steps = np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS
    points = np.union1d(np.searchsorted(recall, steps), np.searchsorted(picked, steps))
    return Curve(
        label=label,
        share=members.mean(),
        picked=picked[points].round(4).tolist(),
        precision=precision[points].round(4).tolist(),
        recall=recall[points].round(4).tolist(),
    )
