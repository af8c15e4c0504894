"""An inference request as rows, and its decisions as a reply."""

from collections.abc import Sequence
from typing import Any

import orjson

from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum_service.audit.columns import decision_columns, decision_types
from truthserum_service.http.bodies import parse_json, validate
from truthserum_service.runtime.service import Answer
from truthserum_service.v2.messages import InferRequest
from truthserum_service.v2.tensors import DATATYPES, to_binary

JSON_LENGTH = "Inference-Header-Content-Length"


def classes_shown_by(answer: Answer) -> list[str]:
    """For recorded decisions whose bundle is gone."""
    popular = orjson.loads(answer.decisions[0])["surprisingly_popular"]
    return list(popular["prior"]) if popular else []


def read_request(body: bytes, json_length: str | None) -> tuple[InferRequest, memoryview]:
    """The JSON, and the binary data that follows it."""
    try:
        end = len(body) if json_length is None else int(json_length)
    except ValueError:
        end = -1
    if not 0 <= end <= len(body):
        raise InputError(f"{JSON_LENGTH} must be the length of the JSON that starts the body.")
    return validate(InferRequest, parse_json(body[:end])), memoryview(body)[end:]


def wanted_outputs(request: InferRequest, classes: Sequence[str]) -> dict[str, bool]:
    """The outputs asked for, or else all; and for each, whether it is wanted in binary."""
    known = decision_types(classes)
    binary = request.parameters is not None and request.parameters.binary_data_output
    wanted = {}
    for output in request.outputs or ():
        if output.name not in known:
            raise InputError(f"There is no output {shown(output.name)}: the model's metadata lists them.")
        own = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = binary if own is None else own
    return wanted or dict.fromkeys(known, binary)


def write_reply(request: InferRequest, answer: Answer, classes: Sequence[str]) -> tuple[bytes, list[bytes]]:
    """The JSON, and the binary data of each output that has any."""
    decisions = list(map(orjson.loads, answer.decisions))
    columns, types = decision_columns(decisions, classes), decision_types(classes)
    outputs, binary = [], []
    for name, in_binary in wanted_outputs(request, classes).items():
        datatype, values = DATATYPES[types[name]], columns[name]
        if datatype == "BYTES":
            values = [value or "" for value in values]
        output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": [len(values)]}
        if in_binary:
            binary.append(to_binary(values, datatype))
            output["parameters"] = {"binary_data_size": len(binary[-1])}
        else:
            output["data"] = values
        outputs.append(output)
    reply = {
        "model_name": answer.source.model,
        "model_version": str(answer.source.version),
        "outputs": outputs,
    }
    return orjson.dumps(reply if request.id is None else {**reply, "id": request.id}), binary
