"""DESlib's KNORA-U and META-DES over the default panel. `benchmarks.accuracy.tables` starts this.

They judge each voter by its out-of-fold answers on all the training rows, as stacking and the verdict do,
so no rows are lost to a separate selection set.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from deslib.des import KNORAU, METADES
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.cache import cached

_ROW_STEP = 2.0**-40
"""A last feature numbers the rows, in steps too small to move a distance."""


class RecordedVoter(ClassifierMixin, BaseEstimator):
    """Replays a voter that was fitted under a newer scikit-learn than DESlib can use."""

    def __init__(self, probabilities: np.ndarray) -> None:
        self.probabilities = probabilities
        self.classes_ = np.arange(probabilities.shape[1])

    def fit(self, features, labels):
        raise NotImplementedError("A recorded voter is already fitted.")

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self.probabilities[np.rint(features[:, -1] / _ROW_STEP).astype(int)]

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.predict_proba(features).argmax(axis=1)


def run(recording: Path) -> dict[str, float]:
    with np.load(recording) as saved:
        features = np.column_stack([saved["features"], np.arange(len(saved["features"])) * _ROW_STEP])
        pool = [RecordedVoter(probabilities) for probabilities in saved["probabilities"]]
        labels, test_labels = saved["training_labels"], saved["test_labels"]
    training, test = np.split(features, [len(labels)])
    return {
        name: float((method(pool, random_state=0).fit(training, labels).predict(test) == test_labels).mean())
        for name, method in {"KNORA-U": KNORAU, "META-DES": METADES}.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    arguments = parser.parse_args()
    for recording in arguments.recordings:
        cached(arguments.results / f"{recording.stem}.json", partial(run, recording))


if __name__ == "__main__":
    main()
