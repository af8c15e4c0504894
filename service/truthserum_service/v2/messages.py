"""The protocol's JSON objects."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from truthserum.api.messages import RequestPart
from truthserum.limits import MAX_COLUMNS

MAX_UNUSED_TENSORS = 64
_MAX_TENSORS = MAX_COLUMNS + MAX_UNUSED_TENSORS

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class _Lenient(RequestPart):
    model_config = ConfigDict(extra="ignore")


class Parameters(_Lenient):
    """Those of the binary tensor extension, and MLServer's `content_type`. Others are passed over."""

    binary_data_size: int | None = Field(None, ge=0)
    binary_data: bool | None = None
    binary_data_output: bool = False
    content_type: str | None = None


class InputTensor(_Lenient):
    """A column of shape [rows] or [rows, 1], or all columns as [rows, columns]. `data` is flat or nested."""

    name: str
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2, fail_fast=True)
    datatype: Datatype
    data: list[Any] | None = None
    parameters: Parameters | None = None


class RequestedOutput(_Lenient):
    name: str
    parameters: Parameters | None = None


class InferRequest(_Lenient):
    id: str | None = None
    inputs: list[InputTensor] = Field(min_length=1, max_length=_MAX_TENSORS, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, max_length=_MAX_TENSORS, fail_fast=True)
    parameters: Parameters | None = None


@dataclass(frozen=True)
class TensorMetadata:
    name: str
    datatype: Datatype
    shape: list[int]


@dataclass(frozen=True)
class OutputTensor(TensorMetadata):
    """It has `data`, or else its size in the binary data as a parameter."""

    data: list[Any] | None = None
    parameters: Parameters | None = None


@dataclass(frozen=True)
class InferReply:
    model_name: str
    model_version: str
    outputs: list[OutputTensor]
    id: str | None = None


@dataclass(frozen=True)
class ServerMetadata:
    name: str
    version: str
    extensions: list[str]


@dataclass(frozen=True)
class ModelMetadata:
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
