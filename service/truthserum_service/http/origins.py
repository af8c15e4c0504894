"""Keeping other sites' pages, open in a browser that reaches this server, from using it."""

import socket
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import Scope

from truthserum.parsing import shown
from truthserum_service.errors import CrossSiteError, UnknownHostError
from truthserum_service.settings import Settings


class OriginCheck:
    """Any page can post to any address, and can read from a server that answers to the page's own name."""

    def __init__(self, settings: Settings) -> None:
        # A page that points its own name at this server (DNS rebinding) still has no key.
        self._any_host = bool(settings.api_keys)
        self._names = frozenset(map(_host_name, (socket.gethostname(), *settings.allowed_hosts)))

    def check(self, scope: Scope) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host = headers.get(b"host")
        if host and not self._any_host and not _is_known(host, self._names):
            raise UnknownHostError(
                f"This server has no API keys, and does not know the host {shown(host.decode('latin-1'))}: "
                "use its IP address, or start it with --allowed-host."
            )
        if scope["method"] != "GET" and _is_cross_site(headers):
            raise CrossSiteError("A page of another site may not write to this server.")


def _host_name(authority: str) -> str:
    """Without its port, in lower case. Empty if it names no host."""
    try:
        return (urlsplit(f"//{authority}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


@lru_cache(maxsize=16)
def _is_known(host: bytes, names: frozenset[str]) -> bool:
    """No site can point an IP address or `localhost` at a server of its own."""
    name = _host_name(host.decode("latin-1"))
    try:
        ip_address(name)
    except ValueError:
        return name in names or name.rpartition(".")[2] == "localhost"
    return True


def _is_cross_site(headers: dict[bytes, bytes]) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin always. Programs send neither."""
    if (site := headers.get(b"sec-fetch-site")) is not None:
        return site not in (b"same-origin", b"none")
    if (origin := headers.get(b"origin")) is None:
        return False
    # The scheme is left out, since a proxy may have ended TLS.
    return origin.partition(b"://")[2] not in (headers.get(b"host"), headers.get(b"x-forwarded-host"))
