"""What a cascade scores and costs, beside the other ways to use the same voters."""

from truthserum.frozen import FrozenModel
from truthserum.measures.figures import Estimate


class PricedScore(FrozenModel):
    """`cost` is a mean for each item."""

    score: Estimate
    cost: float


class PricedVoter(PricedScore):
    """A voter by itself. `asked` is the share of the items on which the cascade asks it."""

    name: str
    asked: float


class CascadeFigures(FrozenModel):
    """Scores are by the objective if they are `measured` on true labels, else agreement with the whole jury.

    Costs are in dollars if the voters are `priced`, else in calls.
    """

    measured: bool
    priced: bool
    rows: int
    served: PricedScore
    calls: float
    whole_jury: PricedScore
    majority: PricedScore
    voters: list[PricedVoter]  # the most often asked first
    other_cascades: list[PricedScore] = []  # those that other limits on the price would give
