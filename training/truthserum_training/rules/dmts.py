"""The DMTS switch: whether to leave the majority for the runner-up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules import dmts
from truthserum.rules.majority import NOBODY
from truthserum_training.panel.polling import PanelVotes

_FEWEST_OF_EACH = 3
"""With fewer examples of either answer, the switch never fires."""

_FEATURE_SCALE = 0.2
"""Split votes are few, so the features are regularised harder than the voters' backing."""


@dataclass(frozen=True)
class Switch:
    """A classifier over the scaled features and, if it `sees_votes`, the voters' backing."""

    classifier: Any | None
    feature_scale: float
    sees_votes: bool

    def inputs(self, poll: PanelVotes) -> Floats:
        features = poll.features * np.float32(self.feature_scale)
        return np.hstack(
            [features, dmts.backing(poll.count)] if self.sees_votes else [features], dtype=np.float64
        )

    def probability(self, poll: PanelVotes) -> Floats:
        if self.classifier is None:
            return np.zeros(len(poll))
        return dmts.switch_probability(poll.count, self.classifier.predict_proba(self.inputs(poll))[:, 1])


def fit_switch(poll: PanelVotes, labels: Integers) -> Switch:
    """Learn that the runner-up is right, from the split votes on which it or the majority is."""
    runner_up_right = poll.count.runner_up == labels
    contested = (poll.count.runner_up != NOBODY) & (runner_up_right | (poll.count.majority == labels))
    blank = Switch(None, _FEATURE_SCALE, sees_votes=True)
    classifier = LogisticRegression(C=0.3, max_iter=200)
    return _fitted(blank, classifier, blank.inputs(poll)[contested], runner_up_right[contested])


def fit_published_switch(poll: PanelVotes, labels: Integers, *, seed: int) -> Switch:
    """MTS Eq. 9: an MLP learns from the features alone that the majority is wrong."""
    blank = Switch(None, 1.0, sees_votes=False)
    wrong = dmts.majority_is_wrong(poll.count, labels)
    return _fitted(blank, MLPClassifier(random_state=seed), blank.inputs(poll), wrong)


def _fitted(blank: Switch, classifier: Any, inputs: Floats, targets: Flags) -> Switch:
    if min(targets.sum(), (~targets).sum()) < _FEWEST_OF_EACH:
        return blank
    return Switch(classifier.fit(inputs, targets), blank.feature_scale, blank.sees_votes)
