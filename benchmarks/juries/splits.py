"""A jury's answers as arrays, and the draws of the items whose labels are given."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.juries.data import load_jury, stated
from truthserum.aggregation.jury.fitting import Jury
from truthserum.rules.majority import ABSTAIN
from truthserum_training.panel.outside_voters import jury_of

FEW = 50


@dataclass(frozen=True)
class Answers:
    matrix: np.ndarray  # (items, voters)
    probability: np.ndarray  # likewise; NaN where none is stated
    truth: np.ndarray
    jury: Jury

    @classmethod
    def load(cls, folder: Path, name: str) -> "Answers":
        votes, truth = load_jury(folder, name)
        positions = {label: position for position, label in enumerate(sorted(set(truth)))}
        matrix = votes.map(lambda vote: positions.get(vote, ABSTAIN)).to_numpy()
        probability = stated(folder, name, votes)
        return cls(
            matrix, probability, truth.map(positions).to_numpy(), jury_of(matrix, probability, len(positions))
        )

    @property
    def classes(self) -> int:
        return self.jury.votes.classes

    def splits(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The items with a label and those without. Few labels are noisy, so they are drawn more often."""
        for seed in range(20 if count < 500 else 3):
            order = np.random.default_rng(seed).permutation(len(self.truth))
            yield order[:count], order[count:]

    def only(self, known: np.ndarray) -> np.ndarray:
        truth = np.full(len(self.truth), ABSTAIN)
        truth[known] = self.truth[known]
        return truth


def right(scores: np.ndarray, truth: np.ndarray) -> float:
    """The accuracy, with each tie shared among its labels."""
    tied = scores > scores.max(axis=1, keepdims=True) - 1e-9
    return float((tied[np.arange(len(truth)), truth] / tied.sum(axis=1)).mean())
