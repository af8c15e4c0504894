"""The DMTS switch: whether to leave the majority for the runner-up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules import dmts
from truthserum.rules.majority import NOBODY
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.estimators import write_estimator
from truthserum_training.panel.polling import PanelVotes
from truthserum_training.rules.fitter import Examples
from truthserum_training.rules.guard import savings

NEEDS_LABELS = True

_FEWEST_OF_EACH = 3
"""With fewer examples of either answer, the switch never fires."""

_SCALES = {"features": 0.2, "backing": 1.0}
"""Split votes are few, so the features are regularised harder than the voters' backing."""

_SCALES_WITH_COSTS = {"features": 0.2, "backing": 1.0, "direction": 1.0}
"""What a switch is worth then depends on which class it leaves for which."""


@dataclass(frozen=True)
class Switch:
    """A classifier over some named inputs, each times its scale. With no classifier it never fires."""

    classifier: Any | None
    scales: Mapping[str, float]
    widths: Mapping[str, int]

    @classmethod
    def blank(cls, votes: PanelVotes, scales: Mapping[str, float]) -> "Switch":
        return cls(None, scales, {name: values.shape[1] for name, values in _inputs(votes).items()})

    def inputs(self, votes: PanelVotes) -> Floats:
        named = _inputs(votes)
        return np.hstack(
            [named[name] * np.float32(scale) for name, scale in self.scales.items()], dtype=float
        )

    def held_out(self, votes: PanelVotes) -> Floats:
        if self.classifier is None:
            return np.zeros(len(votes))
        return dmts.switch_probability(votes.count, self.classifier.predict_proba(self.inputs(votes))[:, 1])

    def export(self, _panel: GraphBuilder, _features: str, /) -> bytes:
        """A graph of its own, since it runs once the majority and the runner-up are known."""
        graph = GraphBuilder()
        scaled = [
            graph.op("Mul", graph.input(name, np.float32, [None, self.widths[name]]), floats(scale))
            for name, scale in self.scales.items()
        ]
        inputs = graph.op("Concat", *scaled, axis=1)
        if self.classifier is None:
            probability = graph.op("Mul", graph.op("ReduceMin", inputs, integers([1]), keepdims=0), floats(0))
        else:
            scores = write_estimator(graph, self.classifier, inputs).scores
            probability = graph.op("Gather", scores, integers(1), axis=1)
        graph.output("probability", probability, np.float32, [None])
        return graph.serialise()


def fit(examples: Examples) -> Switch:
    own = examples.own
    if examples.as_published:
        return _fit_published_switch(own.in_sample, own.in_sample_labels, seed=examples.seed)
    return fit_switch(examples.votes, examples.labels, examples.costs)


def fit_switch(votes: PanelVotes, labels: Integers, costs: Floats | None = None) -> Switch:
    """Learn that the runner-up is the cheaper answer, from the split votes on which one of the two is.

    Each row weighs what is at stake on it, so above 0.5 a switch is expected to save more than it costs.
    """
    count = votes.count
    saved = savings(count.runner_up, count.majority, labels, costs) * (count.runner_up != NOBODY)
    contested = saved != 0
    blank = Switch.blank(votes, _SCALES if costs is None else _SCALES_WITH_COSTS)
    stakes = np.abs(saved[contested])
    classifier = LogisticRegression(C=0.3, max_iter=200)
    return _fitted(blank, classifier, blank.inputs(votes)[contested], saved[contested] > 0, stakes)


def _fit_published_switch(votes: PanelVotes, labels: Integers, *, seed: int) -> Switch:
    """MTS Eq. 9: an MLP learns from the features alone that the majority is wrong."""
    blank = Switch.blank(votes, {"features": 1.0})
    wrong = dmts.majority_is_wrong(votes.count, labels)
    return _fitted(blank, MLPClassifier(random_state=seed), blank.inputs(votes), wrong, None)


def _inputs(votes: PanelVotes) -> dict[str, Floats]:
    return {"features": votes.features, **dmts.switch_inputs(votes.count)}


def _fitted(blank: Switch, classifier: Any, inputs: Floats, targets: Flags, stakes: Floats | None) -> Switch:
    if min(targets.sum(), (~targets).sum()) < _FEWEST_OF_EACH:
        return blank
    weights = None if stakes is None else stakes / stakes.mean()
    return replace(blank, classifier=classifier.fit(inputs, targets, sample_weight=weights))
