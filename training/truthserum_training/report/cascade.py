"""Where the report's plot of score against price puts things."""

import math
from dataclasses import dataclass

from truthserum.measures.cascade import CascadeFigures, PricedScore

_LOWEST_SHARE = 1e-4
"""Of the whole jury's price. A logarithmic axis has no zero, so whatever is free stands at its start."""


@dataclass(frozen=True)
class PriceAxes:
    """Prices go across, as a share of the whole jury's on a logarithmic scale, and scores go upwards."""

    whole_price: float
    decades: int
    low: float
    step: float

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
        span = max(max(scores) - min(scores), 0.01)
        unit = 10.0 ** math.floor(math.log10(span / 4))
        step = next(unit * factor for factor in (1, 2, 5, 10) if 4 * unit * factor >= span)
        top = math.ceil(round(max(scores) / step, 9)) * step
        decades = max(1, math.ceil(-math.log10(max(least, _LOWEST_SHARE))))
        return cls(whole, decades, max(top - 5 * step, 0.0), step)

    def across(self, point: PricedScore) -> float:
        """From 0 to 1, like `upwards`."""
        share = max(point.cost / self.whole_price, 10.0**-self.decades)
        return 1 + math.log10(share) / self.decades

    def upwards(self, point: PricedScore) -> float:
        return (point.score.value - self.low) / (5 * self.step)
