"""The servers that `benchmarks.speed.serving` compares: how each is started, asked and understood."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.environments import ONE_THREAD, ROOT, peer_python
from benchmarks.speed.served_models import NAME, Trained

Rows = Sequence[dict[str, Any]]
HOST = "127.0.0.1"

_START_SECONDS = 120
_NO_USAGE_REPORTS = {"BENTOML_DO_NOT_TRACK": "True", "ORT_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True, kw_only=True)
class Server:
    """`command` takes a port and an empty folder. `majority` reads class positions from a reply."""

    command: Callable[[int, Path], list[object]]
    ready_path: str
    body: Callable[[Rows], object]
    majority: Callable[[Any], list[int]]
    trained: Trained
    path: str = "/predict"
    rows: Rows | None = None  # where they are not those of Spambase
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Running:
    url: str
    process: psutil.Process
    start_seconds: float

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family())

    def megabytes(self) -> float:
        """Resident memory, summed over its processes."""
        return sum(process.memory_info().rss for process in self._family()) / 1e6

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


def truthserum(
    trained: Trained, rows: Rows | None = None, *, workers: int = 1, audit_url: str | None = None
) -> Server:
    classes = trained.load().classes
    return Server(
        command=lambda port, folder: [
            *(sys.executable, "-m", "truthserum", "serve", "--models", trained.models, "--port", port),
            *("--workers", workers, "--audit-url", audit_url or f"sqlite:///{folder}/audit.db"),
        ],
        ready_path="/health/ready",
        body=lambda rows: {"rows": rows},
        majority=lambda reply: [classes.index(row["majority"]["label"]) for row in reply["decisions"]],
        trained=trained,
        rows=rows,
    )


def fastapi_onnx(trained: Trained) -> Server:
    return Server(
        command=lambda port, _: _uvicorn("fastapi_onnx", port),
        ready_path="/ready",
        body=lambda rows: {"rows": _matrix(rows)},
        majority=lambda reply: reply["labels"],
        trained=trained,
        environment={"MODEL_FILE": str(trained.stock_graph)},
    )


def mlserver(trained: Trained, environments: Path, *, onnx: bool) -> Server:
    program = peer_python("mlserver", environments).with_name("mlserver")

    def command(port: int, folder: Path) -> list[object]:
        # With no pool of workers the model runs in the server's one process, which is its fastest.
        settings = {"host": HOST, "http_port": port, "grpc_port": _free_port(), "parallel_workers": 0}
        quiet = {"debug": False, "metrics_endpoint": None}
        runtime = "benchmarks.peers.mlserver_onnx.Majority" if onnx else "mlserver_sklearn.SKLearnModel"
        model, file = (
            {"name": NAME, "implementation": runtime},
            trained.stock_graph if onnx else trained.pipeline,
        )
        batching = {"max_batch_size": 32, "max_batch_time": 0.002}
        (folder / "settings.json").write_text(json.dumps(settings | quiet))
        (folder / "model-settings.json").write_text(
            json.dumps(model | batching | {"parameters": {"uri": str(file)}})
        )
        return [program, "start", folder]

    def body(rows: Rows) -> object:
        cells = [cell for row in rows for cell in row.values()]
        shape = [len(rows), len(rows[0])]
        return {"inputs": [{"name": "rows", "shape": shape, "datatype": "FP64", "data": cells}]}

    return Server(
        command=command,
        ready_path=f"/v2/models/{NAME}/ready",
        path=f"/v2/models/{NAME}/infer",
        body=body,
        majority=lambda reply: reply["outputs"][0]["data"],
        trained=trained,
    )


def bentoml(trained: Trained, environments: Path, *, onnx: bool) -> Server:
    program = peer_python("bentoml", environments).with_name("bentoml")
    service = "benchmarks.peers.bentoml_service:Majority"
    return Server(
        command=lambda port, _: [program, "serve", service, "--host", HOST, "--port", port],
        ready_path="/readyz",
        body=lambda rows: {"rows": _matrix(rows)},
        majority=list,
        trained=trained,
        environment={"MODEL_FILE": str(trained.stock_graph if onnx else trained.pipeline)},
    )


@contextmanager
def running(server: Server, scratch: Path) -> Iterator[Running]:
    """The server, ready on loopback. What it writes goes under `scratch`, which must be on a real disk."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=scratch)))
        log, port = stack.enter_context((folder / "log").open("w+")), _free_port()
        http = stack.enter_context(httpx.Client(base_url=(url := f"http://{HOST}:{port}"), trust_env=False))
        own = {"PYTHONPATH": str(ROOT), "BENTOML_HOME": str(folder), **server.environment}
        started = time.perf_counter()
        process = psutil.Popen(
            list(map(str, server.command(port, folder))),
            cwd=folder,
            env=os.environ | ONE_THREAD | _NO_USAGE_REPORTS | own,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        stack.callback(_stop, process)
        while not _answers(http, server.ready_path):
            if process.poll() is not None or time.perf_counter() > started + _START_SECONDS:
                raise SystemExit(f"{process.args} did not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.02)
        yield Running(url, process, time.perf_counter() - started)


def _answers(http: httpx.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx.TransportError:
        return False


def _stop(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        process.terminate()
        process.wait(10)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _uvicorn(peer: str, port: int) -> list[object]:
    app = f"benchmarks.peers.{peer}:app"
    return [sys.executable, "-m", "uvicorn", app, "--host", HOST, "--port", port, "--no-access-log"]


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def _matrix(rows: Rows) -> list[list[float]]:
    return [list(row.values()) for row in rows]
