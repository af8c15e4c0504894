"""What a bundle keeps of a jury file and its cascade. It keeps no address and no key."""

import numpy as np

from truthserum.frozen import FrozenModel
from truthserum.measures.cascade import CascadeFigures
from truthserum.rules.cascade import Cascade


class AskedVoter(FrozenModel):
    """`price` is in dollars for a million tokens, and `cost` for a call, as a mean over the training rows."""

    name: str
    model: str
    prompt_hash: str
    price: dict[str, float] | None
    cost: float | None  # None if no voter has a price


class StoredCascade(FrozenModel):
    """`rules.cascade.Cascade`, with null for a limit that no lead reaches."""

    voters: list[AskedVoter]  # in the order in which they are asked
    limits: list[float | None]
    figures: CascadeFigures | None = None

    def as_arrays(self, outside_voters: list[str]) -> Cascade:
        order = [outside_voters.index(voter.name) for voter in self.voters]
        return Cascade(np.array(order), np.array([np.inf if one is None else one for one in self.limits]))
