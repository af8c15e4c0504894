"""The voters' majority in BentoML, with adaptive batching. `benchmarks.speed.serving` sets MODEL_FILE."""

import os

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Majority:
    def __init__(self) -> None:
        self._model = joblib.load(os.environ["MODEL_FILE"])

    @bentoml.api(batchable=True, max_batch_size=1000)
    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self._model.predict(rows)
