"""The UCM reference set: rows under the panel's consensus, never under their true labels."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.inference.neighbours import nearest
from truthserum.rules import ucm
from truthserum_training.export.builder import GraphBuilder, integers
from truthserum_training.export.neighbours import write_nearest
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.rules.fitter import Examples, FittedRule

NEEDS_LABELS = False

NEIGHBOURS = 5

_MOST_ROWS = 4000
"""Every prediction is compared with every reference row."""

_ENOUGH_UNLABELED = 1000
"""With fewer unlabeled rows than this, training rows join them."""


@dataclass(frozen=True)
class ReferenceSet(FittedRule):
    """The unlabeled rows and, where those are too few, training rows. Both must be in random order."""

    unlabeled: PanelVotes
    training: PanelVotes

    def manifest_fields(self) -> dict[str, int]:
        rows = len(_reference_of(self._parts(self.training))[1])
        return {"reference_rows": rows, "neighbours": min(NEIGHBOURS, rows)}

    def held_out(self, votes: PanelVotes) -> ucm.Neighbours:
        """Neighbours of a fold's rows, under the votes of that fold's own voters.

        The other folds' rows will not do: their voters learned this fold's labels and pass them on to rows
        nearby, which makes UCM look a point better than it is. So the fold's rows stand in for the training
        rows, each leaving itself out.
        """
        parts = self._parts(votes)[::-1]
        features, labels = _reference_of(parts)
        leave_out = len(parts) > 1 and len(labels) > 1
        wanted = min(NEIGHBOURS, len(labels) - leave_out)
        distances, positions = nearest(votes.features, features, wanted, leave_out=leave_out)
        # The folds of a tiny table may have too few rows, and all must come out one width.
        repeated = np.arange(NEIGHBOURS) % wanted
        classes = votes.probabilities.shape[2]
        return ucm.Neighbours.of(distances[:, repeated], labels[positions[:, repeated]], classes)

    def export(self, panel: GraphBuilder, features: str) -> None:
        reference, labels = _reference_of(self._parts(self.training))
        count = min(NEIGHBOURS, len(labels))
        shape = [None, count]
        distances, positions = write_nearest(panel, features, reference, count)
        panel.output("neighbour_distances", distances, np.float32, shape)
        panel.output("neighbour_labels", panel.op("Gather", integers(labels), positions), np.int64, shape)

    def _parts(self, training: PanelVotes) -> list[PanelVotes]:
        return [self.unlabeled] if len(self.unlabeled) >= _ENOUGH_UNLABELED else [self.unlabeled, training]


def fit(examples: Examples) -> ReferenceSet:
    return ReferenceSet(examples.own.unlabeled, examples.votes)


def _reference_of(parts: list[PanelVotes]) -> tuple[Floats, Integers]:
    """Each reference row's features, and its class or UNKNOWN."""
    features = np.concatenate([part.features[:_MOST_ROWS] for part in parts])[:_MOST_ROWS]
    labels = np.concatenate([ucm.pseudo_labels(part.count) for part in parts])[:_MOST_ROWS]
    # With votes alone every row lies at one point, and its "neighbours" would be five rows at random.
    return features, labels if features.any() else np.full_like(labels, ucm.UNKNOWN)
