"""The majority of the stock ONNX export's votes, as every peer that runs that graph works it out."""

import numpy as np
import onnxruntime


class StockMajority:
    """It predicts as a scikit-learn classifier does."""

    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        (votes,) = self._session.run(None, {"rows": np.asarray(rows, dtype=np.float32)})
        return (votes[:, :, None] == np.arange(votes.max() + 1)).sum(axis=1).argmax(axis=1)
