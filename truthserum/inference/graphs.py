"""Running a bundle's ONNX graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from truthserum.arrays import Floats, Integers
from truthserum.encoding.rows import Encoded


class Graph:
    """One ONNX graph that runs on the calling thread. Create it after any fork."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Left alone, every graph starts a spinning pool as large as the host.
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.inputs: dict[str, Any] = {node.name: node for node in self._session.get_inputs()}
        self.outputs: list[str] = [node.name for node in self._session.get_outputs()]

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """Inputs that the graph does not take are passed over."""
        results: list[NDArray[Any]] = self._session.run(outputs, {name: inputs[name] for name in self.inputs})
        return results


@dataclass(frozen=True)
class PanelInput:
    """What the panel graph takes, by the names that it takes them under, and what is read beside it."""

    features: Floats  # (rows, features): the encoder's, then each column graph's
    outside_votes: Integers  # (rows, outside voters)
    column_probabilities: Floats  # (rows, column graphs, classes); `OwnVoters` adds its own
    numbers: Floats  # as in `Encoded`
    words: NDArray[np.object_]
    vote_probability: Floats
    vote_agreement: Floats

    def __len__(self) -> int:
        return len(self.features)


def panel_input(encoded: Encoded, column_graphs: Mapping[str, Graph], classes: int) -> PanelInput:
    """Run each column's own graph, one cell at a time, so that no row depends on another's padding."""
    features = [encoded.features]
    probabilities = np.empty((len(encoded), len(column_graphs), classes), dtype=np.float32)
    for position, (column, graph) in enumerate(column_graphs.items()):
        results = [graph.run(["features", "probabilities"], {"cell": cell}) for cell in encoded.cells[column]]
        features.append(np.array([embedding for embedding, _ in results]))
        probabilities[:, position] = [head for _, head in results]
    joined = np.hstack(features) if column_graphs else encoded.features
    # A panel of outside voters may have no features, and operators refuse an empty axis.
    padded = joined if joined.shape[1] else np.zeros((len(encoded), 1), dtype=np.float32)
    return PanelInput(
        padded,
        encoded.votes,
        probabilities,
        encoded.numbers,
        encoded.words,
        encoded.vote_probability,
        encoded.vote_agreement,
    )
