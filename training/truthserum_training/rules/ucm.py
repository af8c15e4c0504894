"""The UCM reference set: rows under the panel's consensus, never under their true labels."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.decisions.batch import Neighbours
from truthserum.inference.neighbours import nearest
from truthserum.rules import ucm
from truthserum_training.panel.polling import PanelVotes, Round

NEIGHBOURS = 5

_MOST_ROWS = 4000
"""Every prediction is compared with every reference row."""

_ENOUGH_UNLABELED = 1000
"""With fewer unlabeled rows than this, training rows join them."""


@dataclass(frozen=True)
class ReferenceSet:
    features: Floats  # (rows, features)
    labels: Integers  # (rows,): a class or UNKNOWN

    @property
    def neighbour_count(self) -> int:
        return min(NEIGHBOURS, len(self.labels))


def build_reference(unlabeled: PanelVotes, training: PanelVotes | None) -> ReferenceSet:
    """The unlabeled rows and, where those are too few, training rows. Both must be in random order."""
    if training is None or len(unlabeled) >= _ENOUGH_UNLABELED:
        return _reference_of([unlabeled])
    return _reference_of([unlabeled, training])


def held_out_neighbours(fold: Round, count: int = NEIGHBOURS) -> Neighbours:
    """Neighbours of a fold's rows, under the votes of that fold's own voters.

    The other folds' rows will not do: their voters learned this fold's labels and pass them on to rows
    nearby, which makes UCM look a point better than it is. So the fold's rows stand in for the training
    rows, each leaving itself out.
    """
    rows, alone = fold.held_out, len(fold.unlabeled) >= _ENOUGH_UNLABELED
    reference = _reference_of([fold.unlabeled] if alone else [rows, fold.unlabeled])
    leave_out = not alone and len(reference.labels) > 1
    wanted = min(count, len(reference.labels) - leave_out)
    distances, positions = nearest(rows.features, reference.features, wanted, leave_out=leave_out)
    # The folds of a tiny table may have too few rows, and all must come out one width.
    repeated = np.arange(count) % wanted
    return Neighbours.of(
        distances[:, repeated], reference.labels[positions[:, repeated]], rows.probabilities.shape[2]
    )


def _reference_of(polls: list[PanelVotes]) -> ReferenceSet:
    features = np.concatenate([poll.features[:_MOST_ROWS] for poll in polls])[:_MOST_ROWS]
    labels = np.concatenate([ucm.pseudo_labels(poll.count) for poll in polls])[:_MOST_ROWS]
    # With votes alone every row lies at one point, and its "neighbours" would be five rows at random.
    return ReferenceSet(features, labels if features.any() else np.full_like(labels, ucm.UNKNOWN))
