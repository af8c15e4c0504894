"""Pseudo-labels for a table: one classifier votes on several views of a row, made by masking and noise."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, join_rows
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import Schema
from truthserum_training.panel.folds import sample_rows
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.semi_supervised.blend import Answers, Families, fit_trust
from truthserum_training.semi_supervised.pseudo_labels import Examples, Settler, guess, view_votes

VIEWS = 5

_MASKED = 0.05
_NOISE = 0.1
_MOST_LABELLED = 2000
_FOLDS = 5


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


class Labeller:
    """Gives pseudo-labels that depend on these labelled rows and on no others."""

    def __init__(
        self,
        features: Floats,
        labels: Integers,
        unlabeled: Floats,
        views: TableViews,
        *,
        classes: int,
        seed: int,
    ) -> None:
        self._random, self._views = np.random.default_rng(seed), views
        kept = sample_rows(labels, _MOST_LABELLED, self._random)
        self._features, self._labels = np.concatenate([features[kept], unlabeled]), labels[kept]
        families, rows = Families(self._features, classes=classes, seed=seed), np.arange(len(kept))
        self._answers = families.fit(rows, self._labels)
        by_class = np.argsort(self._labels, kind="stable")
        self._folds = []
        for held_out in (by_class[fold::_FOLDS] for fold in range(min(_FOLDS, len(rows)))):
            # A lone labelled row has no other to be judged by.
            learned = np.setdiff1d(rows, held_out) if len(rows) > 1 else rows
            self._folds.append((held_out, families.fit(learned, self._labels[learned])))
        self._held_out_labels = join_rows([self._labels[held_out] for held_out, _ in self._folds])
        self._trust = fit_trust(
            join_rows([answers(held_out, self._features[held_out]) for held_out, answers in self._folds]),
            self._held_out_labels,
        )

    def pseudo_labels(self, count: int, settler: Settler) -> Integers:
        """(unlabeled rows,): a class for each, from the votes of `count` views."""
        examples = self.examples(count) if settler == "dmts" else None
        chosen: Integers = guess(self.vote(count), settler, examples).argmax(axis=1)
        return chosen

    def vote(self, count: int) -> PanelVotes:
        return self._ask(self._answers, np.arange(len(self._labels), len(self._features)), count)

    def examples(self, count: int) -> Examples:
        """Out of fold, since a classifier is seldom wrong on a row that it learned."""
        votes = [self._ask(answers, held_out, count) for held_out, answers in self._folds]
        return join_rows(votes), self._held_out_labels

    def _ask(self, answers: Answers, rows: Integers, count: int) -> PanelVotes:
        features = self._features[rows]
        blended = [
            self._trust @ answers(rows, self._views.view(features, self._random)) for _ in range(count)
        ]
        return view_votes(features, np.stack(blended, axis=1))
