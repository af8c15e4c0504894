"""What every request passes through: limits, a deadline, the one error shape, metrics and the log."""

from collections.abc import Awaitable, Mapping
from time import perf_counter

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truthserum.api.messages import ErrorReply
from truthserum.errors import LimitError, TruthSerumError
from truthserum_service.audit.store.deadlines import set_deadline
from truthserum_service.errors import (
    DeadlineError,
    ForbiddenError,
    InternalError,
    MalformedError,
    OverloadError,
    StoreError,
    UnauthenticatedError,
)
from truthserum_service.http.bodies import MAX_DETAILS
from truthserum_service.http.compression import Unpacker, unpacker_for
from truthserum_service.http.exchange import KEY_NAME, json_reply
from truthserum_service.http.origins import OriginCheck
from truthserum_service.http.timeouts import Timeouts
from truthserum_service.logs import log
from truthserum_service.pages.rendering import error_page, is_page
from truthserum_service.runtime.service import Service
from truthserum_service.settings import LARGEST_BODIES_HELD

_STORE_GRACE_SECONDS = 0.1
"""Reads are cancelled just after their request times out, so that the caller is told the true cause."""

_SMALL_BODY_BYTES = 64 * 1024
_NEVER_SHED = ("/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready", "/metrics")
_CODE = "truthserum.error_code"


def error_response(
    scope: Scope, error: TruthSerumError, headers: Mapping[str, str] | None = None
) -> Response:
    sent = Headers(scope=scope)
    # A person may follow a link to JSON too, and signs in there as on a page.
    in_browser = is_page(scope) or (scope["method"] == "GET" and "text/html" in sent.get("accept", ""))
    # A browser asks for another password only after a 401.
    if isinstance(error, ForbiddenError) and in_browser and sent.get("authorization", "").startswith("Basic"):
        error = UnauthenticatedError(error.message)
    scope[_CODE] = error.code
    # Probes need no key, and the driver's words name the store's host and user.
    message = (
        "The audit store is unavailable: see the log." if isinstance(error, StoreError) else error.message
    )
    if is_page(scope):
        response: Response = error_page(error.status, message)
    else:
        response = json_reply(
            ErrorReply(message, error.code, list(error.details[:MAX_DETAILS])), error.status
        )
    response.headers.update(headers or {})
    if error.status == 503:
        response.headers["Retry-After"] = "1"
    if error.status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="truthserum"' if in_browser else "Bearer"
    return response


class Gate:
    """Past its limits a request is refused at once, so no queue grows."""

    def __init__(self, service: Service) -> None:
        self._settings = service.settings
        self._metrics = service.metrics
        self._origins = OriginCheck(service.settings)
        self._timeouts = Timeouts(service.settings.request_timeout)
        self._requests = 0
        self._bytes = 0

    async def admit(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        if (method := scope["method"]) == "HEAD":
            # A copy, since the server leaves the body out by what its own scope says.
            scope = {**scope, "method": "GET"}
        started, status, held = perf_counter(), 0, 0
        body = _Body(scope, receive, self._settings.max_body_bytes)

        async def receive_within_limits() -> Message:
            nonlocal held
            message = await body.receive()
            if body.size > _SMALL_BODY_BYTES:
                self._bytes += body.size - held
                held = body.size
                if self._bytes > LARGEST_BODIES_HELD * self._settings.max_body_bytes:
                    raise OverloadError("The server holds too many large requests: try again shortly.")
            return message

        def send_and_note(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        self._requests += 1
        try:
            self._origins.check(scope)
            if self._requests > self._settings.max_requests and scope["path"] not in _NEVER_SHED:
                raise OverloadError("The server has too many requests in hand: try again shortly.")
            set_deadline(self._settings.request_timeout + _STORE_GRACE_SECONDS)
            with self._timeouts:
                await app(scope, receive_within_limits, send_and_note)
        except Exception as error:
            refusal = self._refusal(error)
            # These hold the parsed body in a cycle, and the collector that would free it seldom runs.
            error.__traceback__ = error.__cause__ = error.__context__ = None
            if not status:
                await error_response(scope, refusal)(scope, receive, send_and_note)
        finally:
            self._requests -= 1
            self._bytes -= held
            self._report(scope, method, status, perf_counter() - started)

    def _refusal(self, error: Exception) -> TruthSerumError:
        if isinstance(error, StoreError):
            log.error("store_refused", cause=error.message)
        if isinstance(error, TruthSerumError):
            return error
        if isinstance(error, TimeoutError):
            return DeadlineError(f"The request was not done in {self._settings.request_timeout:g} seconds.")
        if isinstance(error, ClientDisconnect):
            return MalformedError("The connection closed before the body ended.")
        log.error("internal_error", error)
        return InternalError("The server met a fault of its own: see its log.")

    def _report(self, scope: Scope, method: str, status: int, seconds: float) -> None:
        # The route's pattern, since a path or query may hold an id or a ref.
        route, code = getattr(scope.get("route"), "path", "other"), scope.get(_CODE)
        self._metrics.count_request(route, status, seconds, code)
        if code is not None or self._settings.access_log:
            log.info(
                "request",
                method=method,
                route=route,
                status=status,
                code=code,
                key_name=scope.get(KEY_NAME),
                milliseconds=round(seconds * 1000, 2),
            )


class _Body:
    """A request's body, unpacked. Its limit binds the bytes that arrive, and what they unpack to."""

    def __init__(self, scope: Scope, receive: Receive, limit: int) -> None:
        self.size = 0
        self._headers, self._receive, self._limit = scope["headers"], receive, limit
        self._arrived = 0
        self._unpacker: Unpacker | None = None

    async def receive(self) -> Message:
        if not self._arrived:
            self._read_headers()
        message = await self._receive()
        if message["type"] == "http.request":
            self._arrived += len(message["body"])
            if self._unpacker is not None:
                room, last = self._limit - self.size, not message["more_body"]
                message["body"] = self._unpacker.unpack(message["body"], room=room, last=last)
            self.size += len(message["body"])
            self._check(max(self._arrived, self.size))
        return message

    def _read_headers(self) -> None:
        for name, value in self._headers:
            if name == b"content-length":
                self._check(int(value))
            elif name == b"content-encoding":
                self._unpacker = unpacker_for(value)

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise LimitError(
                f"A request's body may have {self._limit:,} bytes, and this has more: send it in parts."
            )
