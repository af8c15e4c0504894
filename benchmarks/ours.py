"""truthserum on a split, by the path that `train` and `evaluate` take."""

from dataclasses import dataclass

import numpy as np

from benchmarks.data import TARGET, Split, Table
from truthserum import tables
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import ClassFinder
from truthserum.inference.model import Model
from truthserum_training.dataset.preparing import Dataset, prepare
from truthserum_training.evaluation import UNSEEN


@dataclass(frozen=True)
class Prepared:
    """A split, encoded under the schema of its training rows."""

    dataset: Dataset
    test: Encoded
    test_labels: np.ndarray

    @property
    def classes(self) -> list[str]:
        return self.dataset.schema.classes


def training_set(table: Table, *, declared: bool = True) -> Dataset:
    """Like every peer, we are told which columns are categories, unless they are not `declared`."""
    kinds = dict.fromkeys(table.categorical if declared else [], "category")
    return prepare(as_read(table), target=TARGET, kinds=kinds)


def positions_of(labels: np.ndarray, classes: list[str]) -> np.ndarray:
    positions = map(ClassFinder(classes).position, labels.tolist())
    return np.array([UNSEEN if position is None else position for position in positions])


def prepared(split: Split) -> Prepared:
    dataset = training_set(split.train)
    labels = positions_of(split.test.labels, dataset.schema.classes)
    return Prepared(dataset, Encoder(dataset.schema).encode_table(as_read(split.test)), labels)


def accuracy_of(model: Model, test: Table) -> float:
    decisions = model.decide(model.encoder.encode_table(as_read(test)))
    return float((np.array(model.classes)[decisions.label] == test.labels).mean())


def as_read(table: Table) -> tables.Table:
    return tables.Table.from_columns({name: column.to_numpy() for name, column in table.frame.items()})
