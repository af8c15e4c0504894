"""`--voter NAME=FILE.onnx`: a classifier that was exported elsewhere."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.schema import Form
from truthserum.errors import InputError
from truthserum.inference.graphs import Graph
from truthserum.inference.own_voters import INPUT_TYPES, run_own_graph
from truthserum.parsing import listed, shown
from truthserum.tables import Table
from truthserum_training.own_voters import graph_edits
from truthserum_training.own_voters.voter import OwnVoter

MAX_GRAPH_BYTES = 1_000_000_000

_CHECKED_ROWS = 200
_TOLERANCE = 1e-3


class _UnfitError(Exception):
    """Why a graph cannot vote."""


def voter_from_file(name: str, path: Path, table: Table) -> OwnVoter:
    """Raises InputError, with the cause, unless the graph stands alone and takes columns of the table."""
    try:
        model = _read(path)
        labels = _labels(model.graph)
        graph_edits.remove_zip_maps(model.graph)
        output = _probabilities(model.graph)
        graph_edits.respell_levels(model.graph)
        graph_edits.use_portable_locale(model)
        graph_edits.guard_whole_inputs(model.graph, output)
        content = model.SerializeToString()
        graph = _load(content)
        inputs = {own: _column_for(own, declared, table) for own, declared in graph.inputs.items()}
        if not inputs:
            raise _UnfitError("it takes no input")
    except _UnfitError as error:
        raise InputError(f"Voter {shown(name)} cannot be taken from {path}: {error}.") from error
    forms: dict[str, Form] = {
        column: "word" if graph.inputs[own].type == "tensor(string)" else "number"
        for own, column in inputs.items()
    }
    return OwnVoter(name=name, inputs=inputs, forms=forms, labels=labels, graph=content, output=output.name)


def check_answers(voter: OwnVoter, entry: OwnGraph, columns: dict[str, Any]) -> None:
    """On some training rows, the graph must give probabilities, and the same to a row alone."""
    assert voter.graph is not None
    graph = Graph(voter.graph)
    cells = {own: columns[column][:_CHECKED_ROWS] for own, column in voter.inputs.items()}
    together = run_own_graph(graph, entry, cells)
    answered = np.flatnonzero(np.isfinite(together).all(axis=1))
    cause = None
    if 2 * len(answered) < len(together):
        cause = f"its graph answers only {len(answered)} of the first {len(together)} rows"
    elif together[answered].min() < -_TOLERANCE or np.abs(together[answered].sum(axis=1) - 1).max() > 0.01:
        cause = "its scores are not probabilities that add up to 1"
    else:
        alone = [
            run_own_graph(graph, entry, {own: cells[own][[row]] for own in cells}) for row in answered[:20]
        ]
        if not np.allclose(np.concatenate(alone), together[answered[:20]], rtol=0, atol=_TOLERANCE):
            cause = "its answer for a row is random, or depends on the rows that come with it"
    if cause:
        raise InputError(f"Voter {shown(voter.name)} cannot be used: {cause}.")


def _read(path: Path) -> onnx.ModelProto:
    if path.stat().st_size > MAX_GRAPH_BYTES:
        raise _UnfitError(f"it is over the limit of {MAX_GRAPH_BYTES:,} bytes")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise _UnfitError("it is not an ONNX file") from error
    if any(map(uses_external_data, graph_edits.parts_of(model, onnx.TensorProto))):
        raise _UnfitError("it reads its weights from other files, so save it as one file")
    return model


def _labels(graph: onnx.GraphProto) -> list[Any]:
    """The classes that the last operator to name any names."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_") and (found := helper.get_attribute_value(attribute)):
                return [label.decode() if isinstance(label, bytes) else label for label in found]
        if (
            node.op_type == "ArrayFeatureExtractor"
            and "classes" in node.input[0]
            and node.input[0] in constants
        ):
            return list(numpy_helper.to_array(constants[node.input[0]]).ravel().tolist())
    raise _UnfitError("it does not name its classes, so put its probabilities in columns and pass --scores")


def _probabilities(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    fractional = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
    outputs = [output for output in graph.output if output.type.tensor_type.elem_type in fractional]
    if not outputs:
        raise _UnfitError("it gives no probabilities, so put its labels in a column and pass --votes")
    found: onnx.ValueInfoProto = next((one for one in outputs if "prob" in one.name.lower()), outputs[-1])
    return found


def _load(content: bytes) -> Graph:
    try:
        return Graph(content)
    # onnxruntime's errors share no base class.
    except Exception as error:
        raise _UnfitError(f"onnxruntime refuses it ({str(error).splitlines()[0][:300]})") from error


def _column_for(name: str, declared: Any, table: Table) -> str:
    if declared.type not in INPUT_TYPES:
        raise _UnfitError(f"its input {shown(name)} is a {declared.type}, which no column holds")
    if declared.shape[1:] not in ([], [1]):
        raise _UnfitError(
            f"its input {shown(name)} takes several values that have no names, so export it with one input "
            "for each column, or pass its probabilities with --scores"
        )
    alike = [column for column in table.names if name in (column, *_as_identifiers(column))]
    if len(alike) > 1:
        raise _UnfitError(f"its input {shown(name)} could be any of the columns {listed(alike)}: rename one")
    if column := alike[0] if alike else table.find(name):
        return column
    raise _UnfitError(f"its input {shown(name)} is none of the columns, which are {listed(table.names)}")


def _as_identifiers(column: str) -> tuple[str, str]:
    """`Amount (USD)` as skl2onnx names an input, `Amount__USD_`, and as a person might, `Amount_USD_`."""
    return re.sub(r"^(?=[0-9])|[^\w+]", "_", column), re.sub(r"\W+", "_", column)
