"""Posting to one address, over many connections at once."""

import ssl
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from truthserum.limits import MAX_REPLY_BYTES

_IDLE_SECONDS = 4.0
"""Many servers close a connection that has been idle for five."""


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: httpx.Headers
    body: bytes | None  # None if it passed the limit on its size

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks callers to wait."""
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if (value := self.headers.get(header, "")).replace(".", "", 1).isdecimal():
                return float(value) * unit
        try:
            moment = parsedate_to_datetime(value)
        except ValueError:
            return None
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


class ConnectionPool:
    """Each connection has a transport of its own, since httpx's pool scans all of its own for each request.

    With no client around them, they follow no redirect and use no proxy, so a row goes to this address alone.
    """

    def __init__(self, url: httpx.URL, key: str | None) -> None:
        self._url = url
        self._headers: Mapping[str, str] = {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "truthserum",
            **({} if key is None else {"Authorization": f"Bearer {key}"}),
        }
        self._tls = _tls_context()
        self._idle: deque[tuple[float, httpx.AsyncHTTPTransport]] = deque()

    async def post(self, content: bytes) -> HttpReply:
        """Raises `httpx.TransportError`. The caller sets the deadline."""
        await self.close(idle_for=_IDLE_SECONDS)
        transport = self._idle.pop()[1] if self._idle else httpx.AsyncHTTPTransport(verify=self._tls)
        request = httpx.Request("POST", self._url, headers=self._headers, content=content)
        try:
            response = await transport.handle_async_request(request)
            try:
                return HttpReply(response.status_code, response.headers, await _body_of(response))
            finally:
                await response.aclose()
        finally:
            self._idle.append((time.monotonic(), transport))

    async def close(self, *, idle_for: float = 0.0) -> None:
        while self._idle and self._idle[0][0] <= time.monotonic() - idle_for:
            await self._idle.popleft()[1].aclose()


async def _body_of(response: httpx.Response) -> bytes | None:
    body = bytearray()
    async for part in response.aiter_raw():
        body += part
        if len(body) > MAX_REPLY_BYTES:
            return None
    return bytes(body)


@cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()
