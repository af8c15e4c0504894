"""What the routes share: the service, the caller's key, JSON replies, and their description in OpenAPI."""

import base64
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette import types
from starlette.requests import ClientDisconnect

from truthserum.api.messages import ErrorReply
from truthserum.errors import InputError
from truthserum_service.access import Scope, admit
from truthserum_service.audit.entries import IdempotencyKey
from truthserum_service.errors import ForbiddenError
from truthserum_service.pages.rendering import is_page
from truthserum_service.runtime.service import Answer, Service

KEY_NAME = "truthserum.key_name"
SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "The caller's mistake. Nothing is recorded."},
    503: {"model": ErrorReply, "description": "Not ready, overloaded or without its store: try again."},
}
_MAX_IDEMPOTENCY_KEY = 255
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat gets the first reply and makes no second record. Another body is refused.",
    "schema": {"type": "string", "minLength": 1, "maxLength": _MAX_IDEMPOTENCY_KEY},
}


class DirectRoute(APIRoute):
    """A POST to a fixed path, which the app hands straight to its endpoint.

    That checks the key and reads the body itself. Under load, FastAPI's middleware, routing and dependencies
    would add 10 to 20% to the CPU time of a request for one row.
    """

    async def serve(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


async def body_of(request: Request) -> bytes:
    """`Request.body` goes through an asynchronous generator, which a small request would notice."""
    parts, more = [], True
    while more:
        if (message := await request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message["body"])
        more = message["more_body"]
    return b"".join(parts)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)


TheService = Annotated[Service, Depends(_service)]


def caller(request: Request, scope: Scope | None) -> str | None:
    """The name of the request's API key, which must have `scope`."""
    if not (keys := service_of(request).settings.api_keys):
        return None
    name = request.scope[KEY_NAME] = admit(keys, _secret(request), scope)
    return name


def may_audit(request: Request) -> bool:
    """Such a caller may also see values of the training table. Raises unless the request has a key."""
    try:
        caller(request, "audit")
    except ForbiddenError:
        return False
    return True


def needs(scope: Scope | None) -> params.Depends:
    async def check(request: Request) -> None:
        caller(request, scope)

    return params.Depends(check)


def _secret(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    # A browser sends Basic credentials unasked, for any site's form too. They may write only through the
    # pages' own forms, which the origin check guards.
    if (request.method == "GET" or is_page(request.scope)) and (basic := basic_credentials(request)):
        return request.headers.get("x-api-key", basic[1])
    return request.headers.get("x-api-key")


def basic_credentials(request: Request) -> tuple[str, str] | None:
    """The user name and the password that a browser was given."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        user, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if scheme.lower() == "basic" else None


def idempotency_of(request: Request, key_name: str | None, content: object) -> IdempotencyKey | None:
    """`content` is all that makes two requests the same one."""
    if (sent := dict(request.scope["headers"]).get(b"idempotency-key")) is None:
        return None
    key = sent.decode("latin-1")
    if not 0 < len(key) <= _MAX_IDEMPOTENCY_KEY:
        raise InputError(f"An Idempotency-Key has 1 to {_MAX_IDEMPOTENCY_KEY} characters.")
    return IdempotencyKey.of(key_name, key, content)


def replay_headers(answer: Answer) -> dict[str, str] | None:
    return {"Idempotent-Replayed": "true"} if answer.replayed else None


def decisions_reply(answer: Answer) -> Response:
    """A `PredictReply`, joined from JSON that is already made."""
    start = orjson.dumps({"model": answer.source.model, "version": answer.source.version})[:-1]
    body = b'%b,"decisions":[%b]}' % (start, b",".join(answer.decisions))
    return Response(body, headers=replay_headers(answer), media_type="application/json")


def json_reply(content: object, status: int = 200) -> Response:
    body = orjson.dumps(content, default=_plain, option=orjson.OPT_UTC_Z)
    return Response(body, status, media_type="application/json")


def _plain(part: BaseModel) -> Any:
    return part.model_dump(mode="json")


def takes(message: type[BaseModel], example: object, *parameters: object) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body."""
    schema = message.model_json_schema(ref_template="#/components/schemas/{model}")
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}, "parameters": list(parameters)}
