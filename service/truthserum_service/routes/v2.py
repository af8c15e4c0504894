"""The routes of the Open Inference Protocol."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response

from truthserum.api.messages import ModelName, Version
from truthserum.errors import BundleError, InputError, NotFoundError, TruthSerumError
from truthserum_service.audit.columns import decision_types
from truthserum_service.errors import KeyReusedError, UnavailableError
from truthserum_service.http.exchange import (
    ERRORS,
    IDEMPOTENCY_KEY,
    KEY_NAME,
    TheService,
    idempotency_of,
    json_reply,
    needs,
    replay_headers,
    service_of,
    takes,
)
from truthserum_service.routes.health import OPEN
from truthserum_service.runtime.questions import Question
from truthserum_service.runtime.registry import Loaded
from truthserum_service.runtime.service import SMALL_REQUEST_ROWS, Answer, Service
from truthserum_service.v2.infer import (
    JSON_LENGTH,
    classes_shown_by,
    read_request,
    wanted_outputs,
    write_reply,
)
from truthserum_service.v2.messages import (
    Datatype,
    InferReply,
    InferRequest,
    ModelMetadata,
    ServerMetadata,
    TensorMetadata,
)
from truthserum_service.v2.tensors import DATATYPES, read_tensors, rows_of

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=ERRORS)

Result = TypeVar("Result")
_INPUT_TYPES: dict[str, Datatype] = {"number": "FP64", "score": "FP64", "boolean": "BOOL"}
_EXAMPLE = {"inputs": [{"name": "rows", "shape": [1, 3], "datatype": "BYTES", "data": ["41", "boat", ""]}]}
_ANY_KEY = [needs(None)]


def _inference() -> dict[str, Any]:
    return {
        "response_model": InferReply,
        "responses": {200: {"content": {"application/octet-stream": {}}}},
        "openapi_extra": takes(InferRequest, _EXAMPLE, IDEMPOTENCY_KEY),
    }


@router.get("", dependencies=_ANY_KEY)
async def server_metadata(request: Request) -> ServerMetadata:
    return ServerMetadata("truthserum", request.app.version, ["binary_tensor_data"])


@router.get("/health/live", openapi_extra=OPEN)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", openapi_extra=OPEN)
async def server_ready(service: TheService) -> dict[str, bool]:
    await service.check_ready()
    return {"ready": True}


@router.get("/models/{name}", response_model=ModelMetadata, dependencies=_ANY_KEY)
def model_metadata(service: TheService, name: ModelName) -> Response:
    return json_reply(
        _metadata(service, service.models.current(name), service.models.repository.versions(name))
    )


@router.get("/models/{name}/versions/{version}", response_model=ModelMetadata, dependencies=_ANY_KEY)
def version_metadata(service: TheService, name: ModelName, version: Version) -> Response:
    return json_reply(_metadata(service, service.models.load(name, version), [version]))


@router.get("/models/{name}/ready", dependencies=_ANY_KEY)
async def model_ready(service: TheService, name: ModelName) -> dict[str, str | bool]:
    await service.check_ready(name)
    return {"name": name, "ready": True}


@router.get("/models/{name}/versions/{version}/ready", dependencies=_ANY_KEY)
async def version_ready(service: TheService, name: ModelName, version: Version) -> dict[str, str | bool]:
    await service.model(name, version)
    return await model_ready(service, name)


@router.post("/models/{name}/infer", dependencies=[needs("predict")], **_inference())
async def infer(request: Request, name: ModelName) -> Response:
    """Decide and record, as /predict does. Needs the scope `predict`."""
    return await _infer(request, name, None)


@router.post("/models/{name}/versions/{version}/infer", dependencies=[needs("predict")], **_inference())
async def infer_on_version(request: Request, name: ModelName, version: Version) -> Response:
    return await _infer(request, name, version)


async def _infer(request: Request, name: str, version: int | None) -> Response:
    try:
        asked, binary = read_request(await request.body(), request.headers.get(JSON_LENGTH))
        service_of(request).check_rows(count := asked.inputs[0].shape[0])
        answer, classes = await _answer(request, name, version, asked, binary)
        text, tensors = await _run(count, write_reply, asked, answer, classes)
    except InputError as error:
        # The protocol has one status for a request that cannot be used.
        if error.status == InputError.status:
            error.status = 400
        raise
    headers = replay_headers(answer) or {}
    if not tensors:
        return Response(text, headers=headers, media_type="application/json")
    headers[JSON_LENGTH] = str(len(text))
    return Response(b"".join([text, *tensors]), headers=headers, media_type="application/octet-stream")


async def _answer(
    request: Request, name: str, version: int | None, asked: InferRequest, binary: memoryview
) -> tuple[Answer, list[str]]:
    service, key_name, count = service_of(request), request.scope.get(KEY_NAME), asked.inputs[0].shape[0]
    tensors = await _run(count, read_tensors, asked, binary)
    # No model has a part in the request's hash, so that it is the same after a rollout.
    idempotency = idempotency_of(
        request, key_name, [name, version, {tensor.name: vars(tensor) for tensor in tensors}]
    )
    try:
        loaded = await service.model(name, version)
        wanted_outputs(asked, loaded.model.classes)
        rows = await _run(count, rows_of, tensors, loaded.model.manifest.table_schema)
        question = Question(rows, key_name=key_name, idempotency=idempotency)
        answer = await service.ask_and_answer(loaded, loaded, question)
        if not answer.replayed:
            return answer, loaded.model.classes
    except KeyReusedError as error:
        # Release 1.0 stored a key with the hash of the rows.
        answer = await service.first_answer_despite(
            error, idempotency_of(request, key_name, [name, version, rows])
        )
    except TruthSerumError as error:
        answer = await service.first_answer_despite(error, idempotency)
    with suppress(NotFoundError, UnavailableError, BundleError):
        first = await service.model(name, answer.source.version)
        if first.source == answer.source:
            return answer, first.model.classes
    return answer, classes_shown_by(answer)


async def _run(rows: int, work: Callable[..., Result], *arguments: object) -> Result:
    """Many rows would stall the event loop; for a few, a thread costs more than the work."""
    return await run_sync(work, *arguments) if rows > SMALL_REQUEST_ROWS else work(*arguments)


def _metadata(service: Service, loaded: Loaded, versions: list[int]) -> ModelMetadata:
    schema, jury = loaded.model.manifest.table_schema, service.settings.juries.get(loaded.name)
    inputs = {column.name: _INPUT_TYPES.get(column.kind, "BYTES") for column in schema.columns}
    inputs |= {field: "BYTES" for field in (jury.fields if jury else ()) if field not in inputs}
    return ModelMetadata(
        name=loaded.name,
        versions=list(map(str, versions)),
        platform="truthserum",
        inputs=[TensorMetadata(name, datatype, [-1]) for name, datatype in inputs.items()],
        outputs=[
            TensorMetadata(name, DATATYPES[kind], [-1])
            for name, kind in decision_types(schema.classes).items()
        ],
    )
