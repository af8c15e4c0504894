"""A column's network as an ONNX graph."""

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
from truthserum_training.column_models.linear import principal_axes
from truthserum_training.column_models.networks.parts import Network
from truthserum_training.export.builder import OPSETS

_PARITY_TOLERANCE = 1e-3
_EXAMPLE_TOKENS = 5


class _OneCell(nn.Module):
    def __init__(self, network: Network, embeddings: Floats) -> None:
        super().__init__()
        centre = embeddings.mean(axis=0)
        self.network = network
        self.centre = nn.Buffer(torch.tensor(centre))
        self.axes = nn.Buffer(torch.tensor(principal_axes(embeddings - centre)))

    def forward(self, cell: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.network(cell[None])
        return ((embedding - self.centre) @ self.axes)[0], self.network.head(embedding).softmax(1)[0]


class _OneEmbedding(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, cell: Tensor) -> tuple[Tensor]:
        return (self.encoder(cell[None])[0],)


def column_graph(network: Network, embeddings: Floats, cells: Sequence[NDArray[Any]]) -> bytes:
    """`embeddings` are of a sample of rows. On `cells`, the graph must answer as the network does."""
    return _checked(_OneCell(network, embeddings), ("features", "probabilities"), cells)


def encoder_graph(encoder: nn.Module, cells: Sequence[NDArray[Any]]) -> bytes:
    return _checked(_OneEmbedding(encoder), ("encoded",), cells)


def _checked(module: nn.Module, outputs: Sequence[str], cells: Sequence[NDArray[Any]]) -> bytes:
    content = _exported(module.cpu().eval(), outputs, cells[0])
    graph = Graph(content)
    for cell in cells:
        with torch.no_grad():
            expected = torch.cat(module(torch.tensor(cell))).numpy()
        found = np.concatenate(graph.run(outputs, {"cell": cell}))
        if not np.allclose(found, expected, rtol=_PARITY_TOLERANCE, atol=_PARITY_TOLERANCE):
            raise ExportError("A column's ONNX graph answers otherwise than the network it was made from.")
    return content


def _exported(module: nn.Module, outputs: Sequence[str], cell: NDArray[Any]) -> bytes:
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
                output_names=outputs,
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},) if is_text else None,
                opset_version=OPSETS[""],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        flag = "--text-encoder" if is_text else "--image-encoder"
        raise ExportError(f"PyTorch cannot export this network: try another {flag}.") from error
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:
        # These are stack traces, with the paths of the machine that trained.
        del node.metadata_props[:]
    content: bytes = model.SerializeToString()
    return content
