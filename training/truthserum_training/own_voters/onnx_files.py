"""`--voter NAME=FILE.onnx`: a classifier that was exported elsewhere."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import helper, numpy_helper

from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.schema import Form
from truthserum.errors import InputError
from truthserum.inference.graphs import Graph
from truthserum.inference.own_voters import INPUT_TYPES, run_own_graph
from truthserum.parsing import listed, shown
from truthserum.parsing.words import spelling_of
from truthserum.tables import Table
from truthserum_training.own_voters.voter import OwnVoter

MAX_GRAPH_BYTES = 1_000_000_000

_CHECKED_ROWS = 200
_TOLERANCE = 1e-3
_LEVEL_LISTS = ("cats_strings", "keys_strings")


class _UnfitError(Exception):
    """Why a graph cannot vote."""


def voter_from_file(name: str, path: Path, table: Table) -> OwnVoter:
    """Raises InputError, with the cause, unless the graph stands alone and takes columns of the table."""
    try:
        model = _read(path)
        labels = _labels(model.graph)
        output = _expose_probabilities(model.graph)
        _respell_levels(model.graph)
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
    return OwnVoter(name=name, inputs=inputs, forms=forms, labels=labels, graph=content, output=output)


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
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _tensors(model)):
        raise _UnfitError("it reads its weights from other files, so save it as one file")
    return model


def _tensors(part: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(part, onnx.TensorProto):
        yield part
    for field, value in part.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _tensors(inner)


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


def _expose_probabilities(graph: onnx.GraphProto) -> str:
    """Their name. Converters often wrap them in a dict for each row, which is slow and is taken off."""
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        node.op_type, node.domain = "Identity", ""
        del node.attribute[:]
        del graph.value_info[:]
        for output in graph.output:
            if output.type.HasField("sequence_type"):
                output.CopyFrom(helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, None))
    fractional = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
    names = [output.name for output in graph.output if output.type.tensor_type.elem_type in fractional]
    if not names:
        raise _UnfitError("it gives no probabilities, so put its labels in a column and pass --votes")
    return str(next((name for name in names if "prob" in name.lower()), names[-1]))


def _respell_levels(graph: onnx.GraphProto) -> None:
    """Cells are read without the spaces around them, so the graph's levels must lose theirs."""
    for attribute in (one for node in graph.node for one in node.attribute if one.name in _LEVEL_LISTS):
        levels = [spelling_of(level.decode()).encode() for level in attribute.strings]
        if len(set(levels)) == len(levels):
            attribute.strings[:] = levels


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
    # Converters turn a name such as `loan amount` into `loan_amount`.
    alike = [column for column in table.names if re.sub(r"\W+", "_", column) == name]
    if column := table.find(name) or (alike[0] if len(alike) == 1 else None):
        return column
    raise _UnfitError(f"its input {shown(name)} is none of the columns, which are {listed(table.names)}")
