"""Running the application under uvicorn, in one process or several."""

import gc
import os
import signal
import socket
import sys
from functools import partial
from ipaddress import ip_address
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from truthserum.errors import InputError, TruthSerumError
from truthserum_service.logs import LOGGING, log
from truthserum_service.settings import Settings

_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 75
"""Longer than load balancers keep an idle connection, or one would send on a connection that is closing."""


def collect_seldom() -> None:
    """Imports and large requests make many objects and little garbage, so collecting only costs time."""
    gc.set_threshold(50_000)


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if loopback_only and not ip_address(address[0]).is_loopback:
            raise InputError(
                f"On {host}, anybody who reaches this machine could read every decision: "
                "set TRUTHSERUM_API_KEYS, or pass --allow-anonymous."
            )
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port."
        ) from error


def run(settings: Settings, listener: socket.socket, *, workers: int) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests in flight."""
    config = uvicorn.Config(
        partial(_worker_app, settings),
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=LOGGING,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.request_timeout) + 1,
        timeout_worker_healthcheck=30,
    )
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("listening", url=url, workers=workers, api_keys=len(settings.api_keys))
    if workers == 1:
        server = uvicorn.Server(config)
        # uvicorn raises the signal that stopped it again, once it has finished: that is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        server.run([listener])
        if not server.started:
            raise TruthSerumError("The server could not start: see the log above.")
        return
    with TemporaryDirectory(prefix="truthserum-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        Multiprocess(config, [listener]).run()


def _worker_app(settings: Settings) -> ASGIApp:
    collect_seldom()
    from truthserum_service.app import create_app

    app = create_app(settings)
    # The default lets a large request hold the GIL for 5 ms at each step of a small one.
    sys.setswitchinterval(0.001)
    gc.freeze()
    return app
