"""The DMTS switch: whether to leave the majority for the runner-up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

from truthserum.arrays import Floats, Integers
from truthserum.rules import dmts
from truthserum.rules.majority import NOBODY
from truthserum_training.export.builder import GraphBuilder, integers
from truthserum_training.export.estimators import write_estimator
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.rules.fitter import Examples, FittedRule
from truthserum_training.rules.guard import savings

NEEDS_LABELS = True

_PULLS = {"features": 125.0, "backing": 5.0, "direction": 5.0, "lead": 5.0}
"""How hard each input's weights are held to their start. Split votes are few, and features many."""

_PULL_ON_INTERCEPT = 5.0
_NEVER = -100.0
_SMALLEST_COST = 1e-9

_FEWEST_OF_EACH = 3
"""With fewer examples of either answer, the paper's switch never fires."""


@dataclass(frozen=True)
class Switch(FittedRule):
    """A logistic regression over some named inputs."""

    weights: Mapping[str, Floats]
    intercept: float

    @classmethod
    def that_never_fires(cls, votes: PanelVotes) -> "Switch":
        return cls({"features": np.zeros(votes.features.shape[1])}, _NEVER)

    def held_out(self, votes: PanelVotes) -> Floats:
        inputs = _inputs(votes)
        score = sum(inputs[name] @ weights for name, weights in self.weights.items())
        return dmts.switch_probability(votes.count, expit(score + self.intercept))

    def export(self, _panel: GraphBuilder, _features: str, /) -> bytes:
        """A graph of its own, since it runs once the majority and the runner-up are known."""
        graph = GraphBuilder()
        inputs = [graph.input(name, np.float32, [None, len(own)]) for name, own in self.weights.items()]
        weights = np.concatenate(list(self.weights.values()))[:, None]
        score = graph.affine(graph.op("Concat", *inputs, axis=1), weights, np.array([self.intercept]))
        return _finished(graph, graph.op("Sigmoid", score), column=0)


@dataclass(frozen=True)
class PublishedSwitch(FittedRule):
    """MTS Eq. 9: an MLP that has learned from the features alone that the majority is wrong."""

    network: MLPClassifier

    def held_out(self, votes: PanelVotes) -> Floats:
        return dmts.switch_probability(votes.count, self.network.predict_proba(votes.features)[:, 1])

    def export(self, _panel: GraphBuilder, _features: str, /) -> bytes:
        graph = GraphBuilder()
        features = graph.input("features", np.float32, [None, self.network.n_features_in_])
        return _finished(graph, write_estimator(graph, self.network, features).scores, column=1)


def fit(examples: Examples) -> Switch | PublishedSwitch:
    if not examples.as_published:
        return fit_switch(examples.votes, examples.labels, examples.costs)
    votes = examples.own.in_sample
    wrong = dmts.majority_is_wrong(votes.count, examples.own.in_sample_labels)
    if min(wrong.sum(), (~wrong).sum()) < _FEWEST_OF_EACH:
        return Switch.that_never_fires(votes)
    return PublishedSwitch(MLPClassifier(random_state=examples.seed).fit(votes.features.astype(float), wrong))


def fit_switch(votes: PanelVotes, labels: Integers, costs: Floats | None = None) -> Switch:
    """Learn that the runner-up is the cheaper answer, from the split votes on which one of the two is.

    Each row weighs what is at stake on it, so above 0.5 a switch is expected to save more than it costs.
    The weights start where they would be if the voters' mean probabilities were true.
    """
    count = votes.count
    saved = savings(count.runner_up, count.majority, labels, costs) * (count.runner_up != NOBODY)
    if not (saved > 0).any():
        return Switch.that_never_fires(votes)
    inputs, contested = _inputs(votes), saved != 0
    start = {name: np.zeros(values.shape[1]) for name, values in inputs.items()} | {"lead": np.ones(1)}
    if costs is not None:
        start["direction"] = np.log(costs.sum(axis=1) + _SMALLEST_COST)
    widths = [len(weights) for weights in start.values()]
    fitted = _logistic_regression(
        np.hstack([*(values[contested] for values in inputs.values()), np.ones((contested.sum(), 1))]),
        saved[contested] / np.abs(saved[contested]).mean(),
        start=np.concatenate([*start.values(), [0]]),
        pull=np.repeat([*(_PULLS[name] for name in start), _PULL_ON_INTERCEPT], [*widths, 1]),
    )
    *weights, intercept = np.split(fitted, np.cumsum(widths))
    return Switch(dict(zip(start, weights, strict=True)), float(intercept[0]))


def _logistic_regression(inputs: Floats, saved: Floats, *, start: Floats, pull: Floats) -> Floats:
    """Of the sign of `saved`, weighted by its size. scikit-learn's can only pull towards zero."""

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        against, drift = -np.sign(saved) * (inputs @ weights), weights - start
        loss = np.abs(saved) @ np.logaddexp(0, against) + pull @ drift**2 / 2
        return float(loss), pull * drift - (saved * expit(against)) @ inputs

    weights: Floats = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x
    return weights


def _inputs(votes: PanelVotes) -> dict[str, Floats]:
    return {"features": votes.features, **dmts.switch_inputs(votes.count, votes.probabilities)}


def _finished(graph: GraphBuilder, scores: str, *, column: int) -> bytes:
    graph.output("probability", graph.op("Gather", scores, integers(column), axis=1), np.float32, [None])
    return graph.serialise()
