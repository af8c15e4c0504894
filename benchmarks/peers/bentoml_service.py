"""The voters' majority in BentoML, with adaptive batching. `benchmarks.speed.serving` sets MODEL_FILE."""

import os

import bentoml
import joblib
import numpy as np

from benchmarks.peers.stock_majority import StockMajority


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Majority:
    def __init__(self) -> None:
        path = os.environ["MODEL_FILE"]
        self._model = StockMajority(path) if path.endswith(".onnx") else joblib.load(path)

    @bentoml.api(batchable=True, max_batch_size=1000)
    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self._model.predict(rows)
