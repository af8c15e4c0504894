"""The UCM reference set: rows under the panel's consensus, never under their true labels."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.deciding import Neighbours
from truthserum.neighbours import nearest
from truthserum.rules import ucm
from truthserum_training.polling import Poll

NEIGHBOURS = 5

MOST_ROWS = 4000
"""Every prediction is compared with every reference row."""

_ENOUGH_UNLABELED = 1000
"""With fewer unlabeled rows than this, training rows join them."""


@dataclass(frozen=True)
class ReferenceSet:
    features: Floats  # (rows, features)
    labels: Integers  # (rows,): a class or UNKNOWN

    def neighbours(self, features: Floats, classes: int) -> Neighbours:
        distances, positions = nearest(features, self.features, self.neighbour_count)
        return Neighbours.of(distances, self.labels[positions], classes)

    @property
    def neighbour_count(self) -> int:
        return min(NEIGHBOURS, len(self.labels))


def build_reference(unlabeled: Poll, training: Poll | None) -> ReferenceSet:
    """The unlabeled rows and, where those are too few, training rows. Both must be in random order."""
    polls = [unlabeled] if training is None or len(unlabeled) >= _ENOUGH_UNLABELED else [unlabeled, training]
    return ReferenceSet(
        np.concatenate([poll.features[:MOST_ROWS] for poll in polls])[:MOST_ROWS],
        np.concatenate([ucm.pseudo_labels(poll.count) for poll in polls])[:MOST_ROWS],
    )
