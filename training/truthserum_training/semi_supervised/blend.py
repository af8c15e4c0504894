"""The classifier that guesses a table's pseudo-labels: five families, each trusted as far as it is right.

Three of them learn from the labels alone. Label spreading and a Gaussian mixture also learn from how the
unlabeled rows cluster, which helps greatly on some tables and misleads on others.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.neural_network import MLPClassifier
from sklearn.utils.extmath import randomized_svd

from truthserum.arrays import Floats, Integers
from truthserum_training.panel.members import Member
from truthserum_training.panel.voters import fit_voter

Answers = Callable[[Integers, Floats], Floats]
"""From some rows and a view of their features, to probabilities of shape (rows, families, classes)."""

_STRAIGHT_WITHIN = 3.0
_NEIGHBOURS, _FROM_NEIGHBOURS, _SPREADINGS, _REBALANCINGS = 7, 0.95, 40, 5
_COMPONENTS, _MIXTURE_STEPS, _UNLABELED_WEIGHT = 40, 8, 0.1
_FIRST_RIDGE, _RIDGE = 0.3, 0.05
_TRUST_STEPS, _BENEFIT_OF_THE_DOUBT = 30, 0.02
_TINY = 1e-9


class Families:
    """`features` are those of all rows. What needs no labels is worked out once, for every fit."""

    def __init__(self, features: Floats, *, classes: int, seed: int) -> None:
        self._features, self._classes, self._seed = _bent(features), classes, seed
        self._links = _links(self._features)
        self._centre = self._features.mean(axis=0)
        centred = self._features - self._centre
        self._axes = randomized_svd(centred, min(_COMPONENTS, *centred.shape), random_state=seed % 2**32)[2].T

    def fit(self, rows: Integers, labels: Integers) -> Answers:
        """Only these rows' labels are known."""
        voters = [
            fit_voter(member, self._features[rows], labels, classes=self._classes, seed=self._seed)
            for member in _members(self._features.shape[1], self._seed % 2**32)
        ]
        known = np.eye(self._classes)[labels]
        spread = _spread(self._links, rows, known)
        weights, offsets = _fit_mixture((self._features - self._centre) @ self._axes, rows, known)

        def answers(asked: Integers, view: Floats) -> Floats:
            bent = _bent(view)
            mixture = softmax((bent - self._centre) @ self._axes @ weights + offsets, axis=1)
            return np.stack([*(voter.opinion(bent).scores for voter in voters), spread[asked], mixture], 1)

        return answers


def fit_trust(answers: Floats, labels: Integers) -> Floats:
    """(families,): the blend under which these held-out answers make the labels likeliest."""
    right = answers[np.arange(len(labels)), :, labels] + _BENEFIT_OF_THE_DOUBT
    trust: Floats = np.full(right.shape[1], 1 / right.shape[1])
    for _ in range(_TRUST_STEPS):
        trust = _shares(right * trust).mean(axis=0)
    return trust


def _members(width: int, seed: int) -> list[Member]:
    trees = ExtraTreesClassifier(50, max_features=min(64, (width + 1) // 2), random_state=seed)
    network = MLPClassifier((64,), alpha=0.05, learning_rate_init=0.01, max_iter=60, random_state=seed)
    return [Member("trees", trees), Member("network", network), Member("linear", LogisticRegression())]


def _bent(features: Floats) -> Floats:
    """Long tails are pulled in, or a few rows would decide every distance."""
    bent: Floats = np.arcsinh(features.astype(np.float64) / _STRAIGHT_WITHIN) * _STRAIGHT_WITHIN
    return bent


def _links(features: Floats) -> sparse.csr_array:
    nearest = sparse.csr_array(kneighbors_graph(features, min(_NEIGHBOURS, len(features) - 1)))
    links = nearest.maximum(nearest.T)
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    return scale @ links @ scale


def _spread(links: sparse.csr_array, rows: Integers, known: Floats) -> Floats:
    """(all rows, classes): Zhou et al., "Learning with Local and Global Consistency", 2003."""
    seeds = np.zeros((links.shape[0], known.shape[1]))
    seeds[rows] = known
    spread, prior = seeds, known.mean(axis=0)
    for _ in range(_SPREADINGS):
        spread = _FROM_NEIGHBOURS * (links @ spread) + (1 - _FROM_NEIGHBOURS) * seeds
    spread = _shares(spread + _TINY * prior)
    # Left alone, a class whose labels lie in a dense region floods the others.
    for _ in range(_REBALANCINGS):
        spread = _shares(spread * prior / (spread.mean(axis=0) + _TINY))
    return _shares(spread**2)


def _fit_mixture(points: Floats, rows: Integers, known: Floats) -> tuple[Floats, Floats]:
    """One Gaussian for each class, with one covariance for all, by EM. Returns its linear logits."""
    belonging = np.zeros((len(points), known.shape[1]))
    belonging[rows] = known
    log_prior, ridge = np.log(known.mean(axis=0) + _TINY**2), _FIRST_RIDGE
    for _ in range(_MIXTURE_STEPS + 1):
        sizes = belonging.sum(axis=0)
        means = belonging.T @ points / (sizes[:, None] + _TINY)
        scatter = (points.T * belonging.sum(axis=1)) @ points - (means.T * sizes) @ means
        covariance, identity = scatter / sizes.sum(), np.eye(points.shape[1])
        weights = np.linalg.solve(
            covariance + (ridge * covariance.diagonal().mean() + _TINY) * identity, means.T
        )
        offsets = np.where(sizes > 0, log_prior - (means.T * weights).sum(axis=0) / 2, -np.inf)
        belonging, ridge = _UNLABELED_WEIGHT * softmax(points @ weights + offsets, axis=1), _RIDGE
        belonging[rows] = known
    return weights, offsets


def _shares(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum(axis=1, keepdims=True)
    return shares
