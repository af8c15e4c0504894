"""Decisions made by hand, for tests of the figures and the report."""

import numpy as np

from truthserum.decisions.batch import Evidence, decide
from truthserum.rules import RULES
from truthserum.rules.guard import DISABLED
from truthserum.rules.majority import ballots, tally
from truthserum.rules.surprisingly_popular import Beliefs
from truthserum.rules.ucm import Neighbours
from truthserum.rules.verdict import Weights
from truthserum_training.evaluation import measure


def decisions_of(votes, classes, *, trusted=0, guard=DISABLED, prior=None, policy="verdict"):
    """The verdict follows the `trusted` voter, with odds of e**2 against each other class."""
    votes = np.asarray(votes)
    rows, voters = votes.shape
    probabilities = ballots(votes, classes).astype(np.float32)
    count = tally(votes, probabilities)
    evidence = Evidence(
        count=count,
        probabilities=probabilities,
        findings={
            "surprisingly_popular": Beliefs(
                np.ones((rows, voters)), count.posterior if prior is None else np.asarray(prior)
            ),
            "dmts": np.zeros(rows),
            "ucm": Neighbours.of(np.ones((rows, 1)), np.full((rows, 1), -1), classes),
        },
    )
    of_voters = np.zeros((2, voters, classes))
    of_voters[0, trusted] = 2
    weights = Weights(of_voters, dict.fromkeys(RULES, np.zeros(classes)), np.zeros(classes))
    return decide(evidence, guards=dict.fromkeys(RULES, guard), weights=weights, policy=policy)


def figures_of(votes, labels, classes=("a", "b"), voters=None, objective=None, **options):
    voters = voters or [f"voter {position}" for position in range(len(votes[0]))]
    decisions = decisions_of(votes, len(classes), **options)
    return measure(decisions, np.asarray(labels), classes=classes, voters=voters, objective=objective)


def overturning(fixed, broken, agreed=100, **options):
    """Figures in which the verdict fixes and breaks so many rows."""
    of_each = [0, 1] * (agreed // 2)
    votes = [[0, 1, 1]] * (fixed + broken) + [[label] * 3 for label in of_each]
    return figures_of(votes, [0] * fixed + [1] * broken + of_each, **options)


def noisy_votes(rows, voters, classes, *, abstaining=0.0):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=rows)
    right = random.random((rows, voters)) < np.linspace(0.8, 0.4, voters)
    votes = np.where(right, labels[:, None], random.integers(classes, size=(rows, voters)))
    return np.where(random.random((rows, voters)) < abstaining, -1, votes), labels
