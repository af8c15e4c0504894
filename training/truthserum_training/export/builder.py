"""A small way to write ONNX graphs by hand."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

# onnx defaults to versions newer than onnxruntime accepts. ai.onnx.ml 3 is the last with skl2onnx's trees.
OPSETS = {"": 21, "ai.onnx.ml": 3}
IR_VERSION = 10

_LIST_TYPES = {
    int: onnx.AttributeProto.INTS,
    float: onnx.AttributeProto.FLOATS,
    str: onnx.AttributeProto.STRINGS,
    bytes: onnx.AttributeProto.STRINGS,
}

Shape = Sequence[int | None]
Operand = str | NDArray[Any]
"""The name of a value in the graph, or an array that becomes a constant."""


def floats(values: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(values, dtype=np.float32)


def integers(values: ArrayLike) -> NDArray[np.int64]:
    return np.asarray(values, dtype=np.int64)


class GraphBuilder:
    """Collects nodes, and names the values that pass between them."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="truthserum")
        self._numbers = count()

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._graph.input.append(_declare(name, dtype, shape))
        return name

    def output(self, name: str, value: Operand, dtype: DTypeLike, shape: Shape) -> None:
        self._graph.node.append(helper.make_node("Identity", [self.constant(value)], [name]))
        self._graph.output.append(_declare(name, dtype, shape))

    def constant(self, operand: Operand) -> str:
        """Store an array once, for use by several nodes. A name passes through."""
        if isinstance(operand, str):
            return operand
        name = self._new_name()
        self._graph.initializer.append(numpy_helper.from_array(operand, name))
        return name

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Add an operator with one result."""
        return self.op_with_results(1, kind, *operands, **attributes)[0]

    def op_with_results(
        self, results: int, kind: str, *operands: Operand, domain: str = "", **attributes: Any
    ) -> list[str]:
        names = [self._new_name() for _ in range(results)]
        node = self._graph.node.add(
            op_type=kind, input=list(map(self.constant, operands)), output=names, domain=domain
        )
        for name, value in attributes.items():
            # Left to infer a list's type, onnx looks at each of a forest's million entries several times.
            list_type = _LIST_TYPES[type(value[0])] if isinstance(value, list | range) else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=list_type))
        return names

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def affine(self, value: str, weights: ArrayLike, offsets: ArrayLike) -> str:
        """`value @ weights + offsets`, in float32."""
        return self.op("Gemm", value, floats(weights), floats(offsets))

    def places(self, value: str, known: Sequence[float] | Sequence[int] | Sequence[str]) -> str:
        """Each value's place among the `known`, or one past the last. Floats are float32."""
        keys = {float: "keys_floats", int: "keys_int64s", str: "keys_strings"}[type(known[0])]
        table = {keys: known, "values_int64s": range(len(known)), "default_int64": len(known)}
        return self.op("LabelEncoder", value, domain="ai.onnx.ml", **table)

    def with_ones(self, value: str, dtype: DTypeLike) -> str:
        """A last column of ones, through which a wide product adds its offsets faster than `affine` does."""
        return self.op("Pad", value, integers([0, 0, 0, 1]), np.ones((), dtype))

    def include(self, model: onnx.ModelProto, value: str) -> list[str]:
        """Splice in a graph with one input, and return its outputs.

        `onnx.compose.merge_models` would refuse skl2onnx's mixed opsets.
        """
        part = onnx.compose.add_prefix(model, f"{self._new_name()}_").graph
        self._graph.node.append(helper.make_node("Identity", [value], [part.input[0].name]))
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        return [output.name for output in part.output]

    def serialise(self) -> bytes:
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)
        content: bytes = model.SerializeToString()
        return content

    def _new_name(self) -> str:
        return f"v{next(self._numbers)}"


def _declare(name: str, dtype: DTypeLike, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
