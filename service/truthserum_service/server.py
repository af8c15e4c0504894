"""Running the application under uvicorn, in one process or several."""

import ctypes
import gc
import multiprocessing
import os
import platform
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from truthserum.errors import InputError, TruthSerumError
from truthserum_service.http.connections import IDLE_SECONDS, Connections
from truthserum_service.logs import LOGGING, log
from truthserum_service.settings import Settings

_BACKLOG = 2048
_M_ARENA_MAX = -8
_HUNG_SECONDS = 30
"""A worker that lives but gives no sign of it for so long is killed."""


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
    config = configure(partial(_worker_app, settings), settings, workers=workers, log_config=LOGGING)
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("listening", url=url, workers=workers, api_keys=len(settings.api_keys))
    if workers == 1:
        server = uvicorn.Server(config)
        # uvicorn raises the signal that stopped it again, once it has finished: that is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        server.run([listener])
        started = server.started
    else:
        with TemporaryDirectory(prefix="truthserum-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            supervisor = _Supervisor(config, [listener])
            supervisor.run()
        started = all(worker.exitcode != STARTUP_FAILURE for worker in supervisor.processes)
    if not started:
        raise TruthSerumError("The server could not start: see the log above.")


def configure(make_app: Callable[[], ASGIApp], settings: Settings, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        http=Connections(settings),  # type: ignore[arg-type]
        lifespan="on",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=int(settings.request_timeout) + 1,
        timeout_worker_healthcheck=_HUNG_SECONDS,
        **options,
    )


class _Supervisor(Multiprocess):
    """uvicorn's, which asks each worker twice a second whether it lives, and replaces one that does not."""

    def keep_subprocess_alive(self) -> None:
        workers = list(self.processes)
        for worker in workers:
            # While we hold the worker's end of the pipe too, we would wait for a dead one's answer.
            worker.child_conn.close()
        super().keep_subprocess_alive()
        for worker in workers:
            if worker not in self.processes:
                log.error("worker_replaced", worker=worker.pid, exit_code=worker.exitcode)

    def join_all(self) -> None:
        # While the port is open here, new connections would wait for workers that no longer accept them.
        for listener in self.sockets:
            listener.close()
        deadline = time.monotonic() + (self.config.timeout_graceful_shutdown or 0) + _HUNG_SECONDS
        for worker in self.processes:
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.kill()
            worker.join()


def _worker_app(settings: Settings) -> ASGIApp:
    if platform.libc_ver()[0] == "glibc":
        # With a heap for each thread, each would keep the memory of its own largest request.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if (parent := multiprocessing.parent_process()) is not None:
        threading.Thread(target=_stop_after, args=[parent], name="parent watch", daemon=True).start()
    collect_seldom()
    from truthserum_service.app import create_app

    app = create_app(settings)
    # The default lets a large request hold the GIL for 5 ms at each step of a small one.
    sys.setswitchinterval(0.001)
    gc.freeze()
    return app


def _stop_after(parent: BaseProcess) -> None:
    """An orphan would keep the port from the server that is started in its parent's place."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
