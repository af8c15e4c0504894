"""What a model is trained to get right: a cost for each true class and decided class."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.frozen import FrozenModel

ObjectiveName = Literal["accuracy", "balanced", "distance"]
OBJECTIVES: tuple[ObjectiveName, ...] = get_args(ObjectiveName)


class Cost(FrozenModel):
    """What it costs to decide `decided` for a row whose class is `true`."""

    true: str
    decided: str
    amount: float


class Objective(FrozenModel):
    """A mistake costs 1 unless `costs` lists it. With `balanced`, each class counts the same, however rare.

    With `distance`, the classes are grades, and `costs` holds the difference between each two.
    `class_weights` are what `balanced` multiplies each true class's costs by, given the training rows.
    """

    name: ObjectiveName = "accuracy"
    costs: list[Cost] = []
    class_weights: list[float] | None = None

    @property
    def title(self) -> str:
        """What its score is called. A cost is better lower, and an accuracy higher."""
        if self.name == "distance":
            return "mean error"
        measure = "cost per row" if self.costs else "accuracy"
        return f"balanced {measure}" if self.name == "balanced" else measure

    def shown(self, score: float) -> str:
        if not self.costs:
            return f"{score:.1%}"
        return f"{score:,.3f}" if abs(score) >= 0.01 or not score else f"{score:.3g}"

    def shown_gain(self, gain: float) -> str:
        """In percentage points, or as a cost saved."""
        return f"{'-' if gain < 0 else '+'}{self.shown(abs(gain))}" if self.costs else f"{100 * gain:+z.2f}"

    def cost_table(self, classes: Sequence[str]) -> Floats | None:
        """(true, decided): what decisions minimise. None where all mistakes cost the same."""
        if self.class_weights is not None:
            weighted: Floats = self._amounts(classes)[:-1, :-1] * np.array(self.class_weights)[:, None]
            return weighted
        return self._amounts(classes)[:-1, :-1] if self.costs else None

    def score_of(self, mean_loss: float) -> float:
        return mean_loss if self.costs else 1 - mean_loss

    def loss_table(self, support: Integers, classes: Sequence[str]) -> Floats:
        """(true, decided): each answer's loss, given how many rows have each true label, (classes + 1,)."""
        amounts = self._amounts(classes)
        return amounts * balancing_weights(support)[:, None] if self.name == "balanced" else amounts

    def _amounts(self, classes: Sequence[str]) -> Floats:
        """(classes + 1, classes + 1), since a label that is no class makes every answer a mistake."""
        amounts = np.ones((len(classes) + 1, len(classes) + 1))
        np.fill_diagonal(amounts[:-1, :-1], 0)
        for cost in self.costs:
            amounts[classes.index(cost.true), classes.index(cost.decided)] = cost.amount
        return amounts


def balancing_weights(support: Integers) -> Floats:
    """For each class, the weight of a row that makes all classes with rows weigh the same, at a mean of 1."""
    weights: Floats = support.sum() / (np.count_nonzero(support) * np.maximum(support, 1))
    return weights
