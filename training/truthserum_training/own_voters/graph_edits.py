"""Changes to a user's ONNX graph that fit it for the cells of a request, on any server."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, helper, numpy_helper

from truthserum.parsing.words import spelling_of

_LEVEL_LISTS = ("cats_strings", "keys_strings")
_WHOLE_TYPES = (TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64)

_Part = TypeVar("_Part")


def parts_of(whole: Message, kind: type[_Part]) -> Iterator[_Part]:
    """At any depth, so those of subgraphs and functions too."""
    if isinstance(whole, kind):
        yield whole
    for field, value in whole.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from parts_of(inner, kind)


def remove_zip_maps(graph: onnx.GraphProto) -> None:
    """Converters often wrap the probabilities in a dict for each row, which is slow."""
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        node.op_type, node.domain = "Identity", ""
        del node.attribute[:]
        del graph.value_info[:]
        for output in graph.output:
            if output.type.HasField("sequence_type"):
                output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, None))


def respell_levels(graph: onnx.GraphProto) -> None:
    """Cells are read without the spaces around them, so the graph's levels must lose theirs."""
    for attribute in (one for node in graph.node for one in node.attribute if one.name in _LEVEL_LISTS):
        levels = [spelling_of(level.decode()).encode() for level in attribute.strings]
        if len(set(levels)) == len(levels):
            attribute.strings[:] = levels


def use_portable_locale(model: onnx.ModelProto) -> None:
    """To lower the case of a text, onnxruntime otherwise wants en_US.UTF-8, which few servers have."""
    for node in [node for node in parts_of(model, onnx.NodeProto) if node.op_type == "StringNormalizer"]:
        others = [attribute for attribute in node.attribute if attribute.name != "locale"]
        del node.attribute[:]
        node.attribute.extend([*others, helper.make_attribute("locale", "C.UTF-8")])


def guard_whole_inputs(graph: onnx.GraphProto, output: onnx.ValueInfoProto) -> None:
    """Each integer or boolean input takes doubles, and one that its type cannot hold spoils `output`."""
    constants = {tensor.name for tensor in graph.initializer}
    for declared in graph.input:
        name, kind = declared.name, declared.type.tensor_type.elem_type
        if kind not in _WHOLE_TYPES or name in constants:
            continue
        declared.type.tensor_type.elem_type = TensorProto.DOUBLE
        whole, back, gap, differs, fits, factor, column, shape, unguarded = (
            f"{name}:{part}" for part in range(9)
        )
        _rename(graph, name, whole)
        _rename(graph, output.name, unguarded)
        graph.initializer.append(numpy_helper.from_array(np.array([-1, 1]), shape))
        graph.node.insert(0, helper.make_node("Cast", [name], [whole], to=kind))
        # Only operators that the oldest graphs have too. Divided by 0, the output is an abstention.
        graph.node.extend(
            [
                helper.make_node("Cast", [whole], [back], to=TensorProto.DOUBLE),
                helper.make_node("Sub", [name, back], [gap]),
                helper.make_node("Cast", [gap], [differs], to=TensorProto.BOOL),
                helper.make_node("Not", [differs], [fits]),
                helper.make_node("Cast", [fits], [factor], to=output.type.tensor_type.elem_type),
                helper.make_node("Reshape", [factor, shape], [column]),
                helper.make_node("Div", [unguarded, column], [output.name]),
            ]
        )


def _rename(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in parts_of(graph, onnx.NodeProto):
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
