"""Tensors to rows, and columns to tensors, in JSON or with the binary tensor extension."""

import struct
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import orjson

from truthserum.encoding.schema import Schema
from truthserum.errors import Detail, InputError
from truthserum.limits import MAX_COLUMNS
from truthserum.parsing import shown
from truthserum_service.v2.messages import MAX_UNUSED_TENSORS, Datatype, InferRequest, InputTensor

DATATYPES: dict[type, Datatype] = {str: "BYTES", float: "FP64", bool: "BOOL"}
_AS_THEY_STAND = ("str", "np", "pd", "datetime")
"""Those of MLServer's content types whose values need no decoding."""

_LENGTH = struct.Struct("<I")
_NUMPY = {
    "BOOL": "?",
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Tensor:
    """An input as it was sent, which no model has a part in. `cells` run row by row."""

    name: str
    width: int
    content_type: str | None
    cells: list[Any]


def read_tensors(request: InferRequest, binary: memoryview) -> list[Tensor]:
    """One tensor for each column, or a single matrix."""
    inputs = request.inputs
    if len({tensor.name for tensor in inputs}) < len(inputs):
        raise InputError("Two inputs have one name: send each column once.")
    rows, widest = inputs[0].shape[0], MAX_COLUMNS if len(inputs) == 1 else 1
    for tensor in inputs:
        if tensor.shape[0] != rows or prod(tensor.shape[1:]) > widest:
            raise _fault(
                tensor,
                f"has shape {tensor.shape}: send each column as [{rows}], "
                "or all as one matrix of [rows, columns]",
            )
    shared = request.parameters.content_type if request.parameters else None
    tensors = []
    for tensor, cells in zip(inputs, _cells(inputs, binary), strict=True):
        own = tensor.parameters.content_type if tensor.parameters else None
        content_type = None if (own or shared) in _AS_THEY_STAND else own or shared
        tensors.append(Tensor(tensor.name, prod(tensor.shape[1:]), content_type, cells))
    return tensors


def rows_of(tensors: Sequence[Tensor], schema: Schema) -> list[dict[str, Any]]:
    """A matrix has the model's columns in order."""
    first, width = tensors[0], len(schema.names)
    if len(tensors) == 1 and first.width == width:
        tensors = [
            Tensor(name, 1, first.content_type, first.cells[position::width])
            for position, name in enumerate(schema.names)
        ]
    elif first.width > 1:
        raise _fault(
            first, f"has {first.width} columns: send one matrix of [rows, {width}], or each by its name"
        )
    if len(tensors) > width + MAX_UNUSED_TENSORS:
        raise InputError(f"A request may have {MAX_UNUSED_TENSORS} more inputs than the model has columns.")
    # An image column takes base64 as it stands.
    images = {column.name for column in schema.columns if column.kind == "image"}
    columns = {tensor.name: tensor.cells if tensor.name in images else _decoded(tensor) for tensor in tensors}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def to_binary(values: Sequence[Any], datatype: Datatype) -> bytes:
    if datatype == "BYTES":
        return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
    return np.array(values, dtype=_NUMPY[datatype]).tobytes()


def _decoded(column: Tensor) -> list[Any]:
    if column.content_type is None:
        return column.cells
    if column.content_type != "base64":
        known = ", ".join(_AS_THEY_STAND)
        raise _fault(column, f"has the content_type {shown(column.content_type)}: use {known} or base64")
    texts = []
    for row, cell in enumerate(column.cells):
        try:
            texts.append(None if cell is None else b64decode(cell, validate=True).decode())
        except (TypeError, ValueError) as error:
            raise _fault(column, f"is not UTF-8 text in base64 in row {row}", row) from error
    return texts


def _cells(inputs: Sequence[InputTensor], binary: memoryview) -> list[list[Any]]:
    """Each tensor's values, row by row. Binary data follows the JSON, in the order of the inputs."""
    sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in inputs]
    if (declared := sum(size or 0 for size in sizes)) != len(binary):
        raise InputError(
            f"The inputs declare {declared} bytes of binary data, and {len(binary)} follow the JSON."
        )
    tensors = []
    for tensor, size in zip(inputs, sizes, strict=True):
        if size is None:
            cells = _from_json(tensor)
        else:
            cells, binary = _from_binary(tensor, binary[:size]), binary[size:]
        if len(cells) != prod(tensor.shape):
            raise _wrong_size(tensor)
        tensors.append(cells)
    return tensors


def _from_json(tensor: InputTensor) -> list[Any]:
    data = tensor.data or []
    if list not in set(map(type, data)):
        return data
    width = prod(tensor.shape[1:])
    if not all(isinstance(row, list) and len(row) == width for row in data):
        raise _wrong_size(tensor)
    return [cell for row in data for cell in row]


def _from_binary(tensor: InputTensor, content: memoryview) -> list[Any]:
    if tensor.datatype == "BYTES":
        return _texts(tensor, content)
    dtype = np.dtype(_NUMPY[tensor.datatype])
    if len(content) != prod(tensor.shape) * dtype.itemsize:
        raise _wrong_size(tensor)
    values = np.frombuffer(bytes(content), dtype)
    if dtype.kind != "f":
        return list(values.tolist())
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax()) // prod(tensor.shape[1:])
        raise _fault(tensor, f"is not finite in row {row}: send NaN for a missing value", row)
    # Through JSON, a 32-bit 0.1 stays 0.1; and NaN, the only way to say "missing" in binary, becomes null.
    return list(orjson.loads(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)))


def _texts(tensor: InputTensor, content: memoryview) -> list[str]:
    texts, end = [], 0
    try:
        for _ in range(prod(tensor.shape)):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(content, end)[0]
            texts.append(str(content[start:end], "utf-8"))
    except struct.error as error:
        raise _wrong_size(tensor) from error
    except UnicodeDecodeError as error:
        row = len(texts) // prod(tensor.shape[1:])
        raise _fault(tensor, f"is not UTF-8 text in row {row}", row) from error
    if end != len(content):
        raise _wrong_size(tensor)
    return texts


def _wrong_size(tensor: InputTensor) -> InputError:
    return _fault(tensor, f"has data that does not fill its shape {tensor.shape} exactly")


def _fault(tensor: InputTensor | Tensor, fault: str, row: int | None = None) -> InputError:
    message = f"Input {shown(tensor.name)} {fault}."
    return InputError(message, [Detail(row=row, column=tensor.name, message=message)])
