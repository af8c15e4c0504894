"""Where the report's plot of score against price puts things."""

import math
from dataclasses import dataclass

from truthserum.measures.cascade import CascadeFigures, PricedScore

_LOWEST_SHARE = 1e-4
"""Of the whole jury's price. A logarithmic axis has no zero, so whatever is free stands at its start."""

_MOST_STEPS = 8


@dataclass(frozen=True)
class PriceAxes:
    """Prices go across, as a share of the whole jury's on a logarithmic scale, and scores go upwards."""

    whole_price: float
    decades: int
    low: float
    step: float
    steps: int

    @classmethod
    def of(cls, figures: CascadeFigures) -> "PriceAxes":
        points = [
            figures.served,
            figures.whole_jury,
            figures.majority,
            *figures.voters,
            *figures.other_cascades,
        ]
        whole = figures.whole_jury.cost or 1.0
        least = min((point.cost / whole for point in points if point.cost), default=1.0)
        scores = [point.score.value for point in points]
        finest = max(max(scores) - min(scores), 0.01) / _MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(finest))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= finest)
        top = max(1, math.ceil(round(max(scores) / step, 9)))
        bottom = min(top - 1, math.floor(round(min(scores) / step, 9)))
        decades = max(1, math.ceil(-math.log10(max(least, _LOWEST_SHARE))))
        return cls(whole, decades, bottom * step, step, top - bottom)

    def across(self, point: PricedScore) -> float:
        """From 0 to 1, like `upwards`."""
        share = max(point.cost / self.whole_price, 10.0**-self.decades)
        return 1 + math.log10(share) / self.decades

    def upwards(self, point: PricedScore) -> float:
        return (point.score.value - self.low) / (self.steps * self.step)
