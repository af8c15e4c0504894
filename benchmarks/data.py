"""The data folder's tables, and the splits that every method shares. Peers import this too."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

TARGET = "label"
MOST_TRAINING_ROWS = 2_500
MOST_TEST_ROWS = 5_000


@dataclass(frozen=True)
class Table:
    """Labels and categorical columns hold strings; an empty cell is NaN."""

    frame: pd.DataFrame
    categorical: list[str]

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def labels(self) -> np.ndarray:
        return self.frame[TARGET].to_numpy(dtype=str)

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame.iloc[rows].reset_index(drop=True))


@dataclass(frozen=True)
class Split:
    train: Table
    test: Table


def load(folder: Path, name: str, part: str = "") -> Table:
    """Read `folder/name[.part].csv.gz`, where `name` is such as `uci/iris`."""
    categorical = json.loads((folder / "categorical_columns.json").read_text()).get(name, [])
    frame = pd.read_csv(
        folder / ".".join(filter(None, [name, part, "csv.gz"])),
        dtype=dict.fromkeys([*categorical, TARGET], str),
        keep_default_na=False,
        na_values=[""],
    )
    return Table(frame, categorical)


def reporting_sets(folder: Path) -> list[str]:
    """The tables that are kept out of all tuning."""
    return (folder / "reporting_sets.txt").read_text().split()


def halves(table: Table, seed: int = 0) -> list[Split]:
    """Stratified halves, each used for training in turn, and each cut to its cap."""
    return list(folds(table, 2, seed, most_training=MOST_TRAINING_ROWS, most_test=MOST_TEST_ROWS))


def folds(
    table: Table, count: int, seed: int = 0, *, most_training: int | None = None, most_test: int | None = None
) -> Iterator[Split]:
    """Each class is dealt to the folds like cards, so one with a single row needs no special case."""
    random = np.random.default_rng(seed)
    order = _by_class(table, random)
    for fold in range(count):
        held_out = np.arange(len(order)) % count == fold
        train, test = _thin(order[~held_out], most_training), _thin(order[held_out], most_test)
        yield Split(table.take(random.permutation(train)), table.take(random.permutation(test)))


def sample(table: Table, most: int, seed: int = 0) -> Table:
    """A stratified sample of at most `most` rows."""
    return table.take(_thin(_by_class(table, np.random.default_rng(seed)), most))


def _by_class(table: Table, random: np.random.Generator) -> np.ndarray:
    shuffled = random.permutation(len(table))
    return shuffled[np.argsort(table.labels[shuffled], kind="stable")]


def _thin(rows: np.ndarray, most: int | None) -> np.ndarray:
    """Evenly spaced picks from rows sorted by class keep the classes' shares."""
    if most is None or len(rows) <= most:
        return rows
    return rows[np.linspace(0, len(rows) - 1, most).round().astype(int)]
