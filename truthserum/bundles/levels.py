"""Reading from a panel graph which values its target encodings look up."""

from collections import defaultdict
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from truthserum.arrays import Floats

# Serving has no `onnx` package, so the graph is read by the field numbers of onnx.proto.
_MODEL_GRAPH = 7
_GRAPH_NODES, _GRAPH_CONSTANTS = 1, 5
_NODE_INPUTS, _NODE_OUTPUTS, _NODE_OPERATOR, _NODE_ATTRIBUTES = 1, 2, 4, 5
_ATTRIBUTE_FLOATS = 7
_TENSOR_NAME, _TENSOR_BYTES = 8, 9

_Fields = defaultdict[int, list[Any]]


def looked_up_features(panel: bytes) -> dict[int, Floats]:
    """By a feature's position, the values of it that have a level. The most telling come first.

    Each lookup is written as LabelEncoder(MatMul(Gather(features, positions), weights)).
    """
    if b"LabelEncoder" not in panel:
        return {}
    graph = _fields(_fields(panel)[_MODEL_GRAPH][0])
    nodes = {node[_NODE_OUTPUTS][0]: node for node in map(_fields, graph[_GRAPH_NODES])}
    constants = {tensor[_TENSOR_NAME][0]: tensor for tensor in map(_fields, graph[_GRAPH_CONSTANTS])}

    def source_of(node: _Fields | None, operator: bytes) -> _Fields | None:
        return nodes.get(node[_NODE_INPUTS][0]) if node and node[_NODE_OPERATOR] == [operator] else None

    found: dict[int, Floats] = {}
    for lookup in nodes.values():
        gather = source_of(source_of(lookup, b"LabelEncoder"), b"MatMul")
        if gather is None or gather[_NODE_OPERATOR] != [b"Gather"] or gather[_NODE_INPUTS][0] != b"features":
            continue
        positions = np.frombuffer(constants[gather[_NODE_INPUTS][1]][_TENSOR_BYTES][0], "<i8")
        keys = _fields(lookup[_NODE_ATTRIBUTES][0])[_ATTRIBUTE_FLOATS]
        if len(positions) == 1:
            found[int(positions[0])] = np.array(keys, dtype=np.uint32).view(np.float32)
    return found


def _fields(message: bytes) -> _Fields:
    fields: _Fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
