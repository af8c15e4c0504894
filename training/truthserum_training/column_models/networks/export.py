"""A trained network as a column's ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from truthserum.arrays import Floats
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum_training.column_models.network import EMBEDDING_DIMENSIONS, EMBEDDING_VARIANCE
from truthserum_training.column_models.networks.parts import Network
from truthserum_training.export.builder import OPSETS

_OUTPUTS = ("features", "probabilities")
_PARITY_TOLERANCE = 1e-3
_EXAMPLE_TOKENS = 5


class _OneCell(nn.Module):
    """The panel gets the embedding's principal components, since its voters are made for few features."""

    def __init__(self, network: Network, embeddings: Floats) -> None:
        super().__init__()
        centre = embeddings.mean(axis=0)
        axes = np.linalg.svd(embeddings - centre, full_matrices=False)[2][:EMBEDDING_DIMENSIONS].T
        spread = max(float(((embeddings - centre) @ axes).var(axis=0).sum()), 1e-6)
        self.network = network
        self.centre = nn.Buffer(torch.tensor(centre))
        self.axes = nn.Buffer(torch.tensor(axes * (EMBEDDING_VARIANCE / spread) ** 0.5))

    def forward(self, cell: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.network(cell[None])
        return ((embedding - self.centre) @ self.axes)[0], self.network.head(embedding).softmax(1)[0]


def column_graph(network: Network, embeddings: Floats, cells: Sequence[NDArray[Any]]) -> bytes:
    """`embeddings` are of a sample of rows. On `cells`, the graph must answer as the network does."""
    module = _OneCell(network, embeddings).cpu().eval()
    content = _exported(module, cells[0])
    graph = Graph(content)
    for cell in cells:
        with torch.no_grad():
            expected = torch.cat(module(torch.tensor(cell))).numpy()
        found = np.concatenate(graph.run(_OUTPUTS, {"cell": cell}))
        if not np.allclose(found, expected, rtol=_PARITY_TOLERANCE, atol=_PARITY_TOLERANCE):
            raise ExportError("A column's ONNX graph answers otherwise than the network it was made from.")
    return content


def _exported(module: nn.Module, cell: NDArray[Any]) -> bytes:
    is_text = cell.ndim == 1
    # The exporter would take a length of 1 for a fixed one.
    example = torch.tensor(np.resize(cell, _EXAMPLE_TOKENS) if is_text else cell)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["cell"],
                output_names=_OUTPUTS,
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},) if is_text else None,
                opset_version=OPSETS[""],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ExportError("PyTorch cannot export this network: try another --text-encoder.") from error
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:
        # These are stack traces, with the paths of the machine that trained.
        del node.metadata_props[:]
    content: bytes = model.SerializeToString()
    return content
