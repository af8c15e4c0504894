"""Limits on clients that are slow or silent. uvicorn has a setting only for one that idles after a reply."""

import asyncio
import resource
from http import HTTPStatus
from operator import attrgetter
from time import monotonic
from typing import Any

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from truthserum.api.messages import ErrorReply
from truthserum_service.logs import log
from truthserum_service.settings import LARGEST_BODIES_HELD, Settings

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 128
HEAD_SECONDS = 10
IDLE_SECONDS = 75
"""Longer than load balancers keep an idle connection, or one would send on a connection that is closing."""

_CONNECTIONS_FOR_A_REQUEST = 4
_SPARE_FILES = 128
"""For the store, the bundles and the interpreter."""

_REVIEW_SECONDS = 1.0
_READING_GRACE_SECONDS = 2.0


class Connections:
    """One worker's connections. uvicorn calls this, as its `http`, to make each."""

    def __init__(self, settings: Settings) -> None:
        self._reading_seconds = max(settings.request_timeout, _READING_GRACE_SECONDS)
        self._most_unread = LARGEST_BODIES_HELD * settings.max_body_bytes
        voters = [voter for jury in settings.juries.values() for voter in jury.voters.values()]
        self._most = _make_room(
            _CONNECTIONS_FOR_A_REQUEST * max(settings.max_requests, Settings.max_requests),
            spare=_SPARE_FILES + sum(settings.calls_at_once(voter.concurrency) for voter in voters),
        )
        self.open: set[_Connection] = set()
        self._reviewing = False

    def __call__(self, **options: Any) -> "_Connection":
        return _Connection(self, **options)

    def add(self, new: "_Connection") -> None:
        """When there are too many, the client that has kept us waiting longest makes way."""
        self.open.add(new)
        if len(self.open) > self._most:
            waiting = (connection for connection in self.open if not connection.being_answered)
            min(waiting, key=attrgetter("since")).drop("too_many_connections")
        if not self._reviewing:
            self._reviewing = True
            self._review()

    def _review(self) -> None:
        asyncio.get_running_loop().call_later(_REVIEW_SECONDS, self._review)
        now, all_unread = monotonic(), 0
        for connection in sorted(self.open, key=attrgetter("since"), reverse=True):
            waited = now - connection.since
            if unread := connection.transport.get_write_buffer_size():
                all_unread += unread
                crowded = all_unread > max(self._most_unread, unread)
                if waited > (_READING_GRACE_SECONDS if crowded else self._reading_seconds):
                    connection.drop("reply_not_read")
            elif connection.has_request:
                continue  # The gate keeps its deadline.
            elif connection.sending and waited > HEAD_SECONDS:
                connection.drop("request_not_finished")
            elif waited > IDLE_SECONDS:
                connection.transport.close()


class _Connection(HttpToolsProtocol):
    """`since` is when the client's turn began: to send a request, to finish one, or to read a reply."""

    def __init__(self, peers: Connections, **options: Any) -> None:
        super().__init__(**options)
        self.since = monotonic()
        self.sending = False
        self._peers = peers
        self._head_bytes = 0
        self._refusal = (HTTPStatus.BAD_REQUEST, "malformed", "The request is not valid HTTP/1.1.")

    @property
    def has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def being_answered(self) -> bool:
        return self.has_request and not self.cycle.more_body

    def drop(self, cause: str) -> None:
        log.info("connection_dropped", cause=cause)
        self._peers.open.discard(self)
        # Closing would wait until the client has read its reply.
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._peers.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.open.discard(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self.sending and not self.transport.get_write_buffer_size():
            self.since = monotonic()
        self.sending = True
        # The parser holds a header or a trailer until it ends. Its callbacks reset the count.
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refusal = _HEAD_TOO_LARGE
            self.send_400_response("")

    def on_message_begin(self) -> None:
        self.sending = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # The count includes any body that came in the same read, so it only says when to measure.
        if self._head_bytes > MAX_HEAD_BYTES and self._measure_head() > MAX_HEAD_BYTES:
            self._refusal = _HEAD_TOO_LARGE
            raise _RefusedError
        if len(self.pipeline) >= MAX_PIPELINED:
            self._refusal = _TOO_MANY_PIPELINED
            raise _RefusedError
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self.sending = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.since = monotonic()
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        """uvicorn calls this when the parser stops. Its own reply is plain text."""
        status, code, message = self._refusal
        body = orjson.dumps(ErrorReply(message, code, []))
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()

    def _measure_head(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + len(b": \r\n") for name, value in self.headers)


class _RefusedError(Exception):
    """Raised in one of the parser's callbacks, this stops it."""


_HEAD_TOO_LARGE = (
    HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
    "too_large",
    f"A request's address and headers may have {MAX_HEAD_BYTES:,} bytes, and these have more.",
)
_TOO_MANY_PIPELINED = (
    HTTPStatus.BAD_REQUEST,
    "malformed",
    f"Up to {MAX_PIPELINED} requests may wait on one connection: read the replies before sending more.",
)


def _make_room(connections: int, *, spare: int) -> int:
    """Raise the limit on open files as far as so many connections need, and say how many fit."""
    needed = connections + spare
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed == resource.RLIM_INFINITY or allowed >= needed:
        return connections
    allowed = needed if ceiling == resource.RLIM_INFINITY else min(needed, ceiling)
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    return max(allowed - spare, allowed // 2)
