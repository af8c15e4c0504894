"""Tensors to rows, and columns to tensors, in JSON or with the binary tensor extension."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import orjson

from truthserum.cells import shown
from truthserum.errors import Detail, InputError
from truthserum_service.v2.messages import Datatype, InputTensor

MAX_UNUSED_TENSORS = 64

DATATYPES: dict[type, Datatype] = {str: "BYTES", float: "FP64", bool: "BOOL"}
_LENGTH = struct.Struct("<I")
_NUMPY = {
    "BOOL": "?",
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


def rows_of(
    inputs: Sequence[InputTensor], binary: memoryview, columns: Sequence[str]
) -> list[dict[str, Any]]:
    """One tensor for each column, or a single matrix with the model's columns in order."""
    first = inputs[0]
    if len(inputs) == 1 and list(first.shape[1:] or [1]) == [len(columns)]:
        (cells,) = _cells(inputs, binary)
        width = len(columns)
        return [dict(zip(columns, cells[at : at + width], strict=True)) for at in range(0, len(cells), width)]
    names = [tensor.name for tensor in inputs]
    if len(names) > len(columns) + MAX_UNUSED_TENSORS:
        raise InputError(f"A request may have {MAX_UNUSED_TENSORS} more inputs than the model has columns.")
    if len(set(names)) < len(names):
        raise InputError("Two inputs have one name: send each column once.")
    for tensor in inputs:
        if tensor.shape not in ([first.shape[0]], [first.shape[0], 1]):
            raise _fault(
                tensor,
                f"has shape {tensor.shape}: send each column as [{first.shape[0]}], "
                f"or all as one matrix of [rows, {len(columns)}]",
            )
    return [dict(zip(names, row, strict=True)) for row in zip(*_cells(inputs, binary), strict=True)]


def to_binary(values: Sequence[Any], datatype: Datatype) -> bytes:
    if datatype == "BYTES":
        return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
    return np.array(values, dtype=_NUMPY[datatype]).tobytes()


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


def _fault(tensor: InputTensor, fault: str, row: int | None = None) -> InputError:
    message = f"Input {shown(tensor.name)} {fault}."
    return InputError(message, [Detail(row=row, column=tensor.name, message=message)])
