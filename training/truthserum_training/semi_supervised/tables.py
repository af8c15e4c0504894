"""Pseudo-labels for a table: views by masking and noise, and as in the paper a classifier for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from truthserum.arrays import Flags, Floats, Integers, join_rows, take_rows
from truthserum.features.encoder import Encoder
from truthserum.features.schema import Schema
from truthserum_training.panel.compressor import Compressor
from truthserum_training.panel.folds import sample_rows, splits
from truthserum_training.panel.members import Member
from truthserum_training.panel.polling import PanelVotes
from truthserum_training.panel.voters import Voter, fit_voter
from truthserum_training.semi_supervised.pseudo_labels import Examples, Settler, guess, poll_of

VIEWS = 5

_MASKED = 0.05
_NOISE = 0.1
_SUREST = 0.6
_NEIGHBOURS, _FROM_NEIGHBOURS, _SMOOTHINGS = 7, 0.6, 10
_MOST_LABELLED = 4000
_FEWEST_VIEWED = 400
_SWITCH_FOLDS = 3


@dataclass(frozen=True)
class TableViews:
    """A masked column takes its value from another row, so that a category stays one of its levels."""

    columns: Integers  # (features,): the column that each feature comes from
    numeric: Flags  # (features,)

    @classmethod
    def of(cls, schema: Schema, width: int) -> "TableViews":
        """Features past the encoder's own come from the columns' graphs, and count as a number each."""
        plain = [column for column in schema.columns if column.kind != "text"]
        known = Encoder(schema.model_copy(update={"columns": plain})).features
        more = width - len(known)
        own = np.unique([feature.column for feature in known], return_inverse=True)[1]
        numeric = [feature.numeric for feature in known] + [True] * more
        return cls(np.concatenate([own, np.arange(len(known), width)]), np.array(numeric))

    def view(self, features: Floats, random: np.random.Generator) -> Floats:
        masked = (random.random(features.shape, dtype=np.float32) < _MASKED)[:, self.columns]
        noise = random.standard_normal(features.shape, dtype=np.float32) * (_NOISE * self.numeric)
        return (np.where(masked, random.permutation(features), features) + noise).astype(np.float32)


def view_members(count: int, rows: int, seed: int) -> list[Member]:
    """Quick, since every fold fits them several times. The families take turns, so that they err apart."""
    members = []
    for view in range(count):
        state = (seed + view) % 2**32
        families = [
            ExtraTreesClassifier(50, random_state=state),
            MLPClassifier((64,), alpha=0.05, learning_rate_init=0.01, max_iter=30, random_state=state),
            KNeighborsClassifier(min(5, rows), weights="distance"),
            LogisticRegression(),
            RandomForestClassifier(30, random_state=state),
        ]
        members.append(Member(f"view_{view}", make_pipeline(Compressor(), families[view % len(families)])))
    return members


class Labeller:
    """Gives pseudo-labels that depend on these labelled rows and on no others."""

    def __init__(
        self, features: Floats, labels: Integers, views: TableViews, *, count: int, classes: int, seed: int
    ) -> None:
        self._random = np.random.default_rng(seed)
        kept = sample_rows(labels, _MOST_LABELLED, self._random)
        self._features, self._labels = features[kept], labels[kept]
        self._views, self._count, self._classes, self._seed = views, count, classes, seed

    def pseudo_labels(self, unlabeled: Floats, settler: Settler) -> Integers:
        """(unlabeled rows,): a class for each."""
        examples = self.examples(unlabeled) if settler == "dmts" else None
        chosen: Integers = guess(self.poll(unlabeled), settler, examples).argmax(axis=1)
        return chosen

    def poll(self, unlabeled: Floats) -> PanelVotes:
        """The views' votes, after their classifiers have also learned the rows that they were surest of."""
        first = self._ask(self._fit(self._features, self._labels), unlabeled).probabilities.mean(axis=1)
        sure = _surest(first)
        features = np.concatenate([self._features, unlabeled[sure]])
        labels = np.concatenate([self._labels, first[sure].argmax(axis=1)])
        return self._ask(self._fit(features, labels), unlabeled)

    def examples(self, unlabeled: Floats) -> Examples:
        """Out of fold, since a classifier is seldom wrong on a row that it learned."""
        polls, labels = [], []
        for learned, held_out in splits(np.arange(len(self._labels)) % _SWITCH_FOLDS):
            voters = self._fit(self._features[learned], self._labels[learned])
            among = self._ask(voters, np.concatenate([self._features[held_out], unlabeled]))
            polls.append(take_rows(among, slice(len(held_out))))
            labels.append(self._labels[held_out])
        return join_rows(polls), join_rows(labels)

    def _fit(self, features: Floats, labels: Integers) -> list[Voter]:
        """A few rows are each seen in several views, which keeps one unlucky mask from deciding."""
        rows = np.resize(np.arange(len(labels)), len(labels) * max(1, _FEWEST_VIEWED // len(labels)))
        return [
            fit_voter(
                member,
                self._views.view(features[rows], self._random),
                labels[rows],
                classes=self._classes,
                seed=self._seed,
            )
            for member in view_members(self._count, len(rows), self._seed)
        ]

    def _ask(self, voters: Sequence[Voter], features: Floats) -> PanelVotes:
        opinions = [voter.opinion(self._views.view(features, self._random)) for voter in voters]
        return poll_of(features, _smoothed(np.stack([opinion.scores for opinion in opinions], 1), features))


def _smoothed(probabilities: Floats, features: Floats) -> Floats:
    """A view's answer leans on its answers for nearby rows: rows in one cluster tend to share a class."""
    if len(features) <= _NEIGHBOURS:
        return probabilities
    links = kneighbors_graph(np.arcsinh(features), _NEIGHBOURS)
    links = normalize(links + links.T, "l1")
    own = spread = probabilities.reshape(len(features), -1)
    for _ in range(_SMOOTHINGS):
        spread = _FROM_NEIGHBOURS * (links @ spread) + (1 - _FROM_NEIGHBOURS) * own
    return spread.reshape(probabilities.shape)


def _surest(guesses: Floats) -> Integers:
    """Rows: the same share of every class, so that an easy class does not crowd out a hard one."""
    order = np.argsort(-guesses.max(axis=1), kind="stable")
    labels = guesses[order].argmax(axis=1)
    classes = [order[labels == label] for label in np.unique(labels)]
    return np.concatenate([rows[: round(_SUREST * len(rows))] for rows in classes])
