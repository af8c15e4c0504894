"""500 requests in flight to a jury whose voters take a second, and another model's latency meanwhile."""

import argparse
import asyncio
import json
import multiprocessing
import random
import re
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import uvloop

from benchmarks.cache import RESULTS
from benchmarks.environments import ROOT
from benchmarks.reporting import print_table
from benchmarks.speed.servers import HOST, Running, Server, running
from examples import stand_in

IN_FLIGHT, VOTER_SECONDS = 500, 1.0

Post = Callable[[object], Awaitable[Any]]


def _truthserum(folder: Path, *arguments: object) -> None:
    command = [sys.executable, "-m", "truthserum", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def _play_models(port: int, is_slow: Any) -> None:
    async def respond(request: Any, headers: Any) -> bytes:
        await asyncio.sleep(VOTER_SECONDS if is_slow.is_set() else 0)
        return await stand_in.judge_a_sum(request, headers)

    async def serve() -> None:
        await (await stand_in.start(respond, port)).serve_forever()

    uvloop.run(serve())


def _train(folder: Path, port: int) -> None:
    """The walk-through's jury, and the lender's model beside it."""
    subprocess.run([sys.executable, ROOT / "examples" / "make_data.py"], cwd=folder, check=True)
    jury = (ROOT / "examples" / "jury.toml").read_text()
    (folder / "jury.toml").write_text(jury.replace(":8080", f":{port}"))
    _truthserum(folder, "ask", "items.csv", "--jury", "jury.toml", "--output", "votes.csv")
    jury_flags = ["--jury", "jury.toml", "--ignore", "question", "--ignore", "answer"]
    _truthserum(folder, "train", "votes.csv", "--target", "truth", *jury_flags, "--name", "judge")
    _truthserum(folder, "train", "new_loans.csv", "--target", "risk", "--panel", "ucm", "--name", "credit")


async def _connect(url: str) -> Post:
    """A client library would take more processor time than the server does."""
    reader, writer = await asyncio.open_connection(HOST, int(url.rpartition(":")[2]))

    async def post(body: object) -> Any:
        content = json.dumps(body).encode()
        head = f"POST /predict HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(content)}\r\n\r\n"
        writer.write(head.encode() + content)
        length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        return json.loads(await reader.readexactly(int(length[1])))["decisions"][0]

    return post


async def _other_model(url: str, seconds: float) -> list[float]:
    """The milliseconds that each of 20 requests a second takes."""
    post, until, taken = await _connect(url), time.monotonic() + seconds, []
    row = {"region": "north", "income": 21000, "amount": 15000, "late_payments": 2, "purpose": "car"}
    while (began := time.monotonic()) < until:
        await post({"model": "credit", "rows": [row]})
        taken.append(1000 * (time.monotonic() - began))
        await asyncio.sleep(0.05)
    return taken


async def _caller(url: str, delay: float, seconds: float) -> list[tuple[float, int]]:
    """Each request's seconds and calls. It sends the next as soon as it has a reply."""
    await asyncio.sleep(delay)
    post, until, found = await _connect(url), time.monotonic() + seconds, []
    while (began := time.monotonic()) < until:
        terms = random.randrange(1000), random.randrange(1000)
        row = {"question": "What is {} + {}?".format(*terms), "answer": sum(terms) + random.randrange(2)}
        calls = len((await post({"model": "judge", "rows": [row]}))["asked"])
        found.append((time.monotonic() - began, calls))
    return found


async def _load(server: Running, title: str, *, spread: float, seconds: float) -> list[object]:
    used = server.cpu_seconds()
    callers = [_caller(server.url, spread * number / IN_FLIGHT, seconds) for number in range(IN_FLIGHT)]
    other, *of_callers = await asyncio.gather(_other_model(server.url, max(seconds, 3)), *callers)
    taken, calls = np.concatenate(of_callers).T
    ratios = np.quantile(taken / (calls * VOTER_SECONDS), [0.5, 0.99, 1])
    cpu = 1000 * (server.cpu_seconds() - used) / calls.sum()
    return [title, len(taken), *(f"{ratio:.2f}" for ratio in ratios), *_latencies(other), f"{cpu:.2f}"]


def _latencies(milliseconds: list[float]) -> list[str]:
    return [f"{value:.1f}" for value in np.quantile(milliseconds, [0.5, 0.99])]


async def _measure(server: Running, seconds: float) -> list[list[object]]:
    return [
        ["None", 0, "", "", "", *_latencies(await _other_model(server.url, 3)), ""],
        await _load(server, "Steady", spread=2 * VOTER_SECONDS, seconds=seconds),
        await _load(server, "All at once", spread=0, seconds=VOTER_SECONDS / 2),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.jury_serving", description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="of steady load")
    seconds = parser.parse_args().seconds
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    is_slow = multiprocessing.Event()
    multiprocessing.Process(target=_play_models, args=(port, is_slow), daemon=True).start()
    RESULTS.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=RESULTS) as name:
        _train(folder := Path(name), port)
        is_slow.set()
        flags = ["--models", folder / "models", "--jury", f"judge={folder / 'jury.toml'}"]
        server = Server(
            command=lambda port, _: [sys.executable, "-m", "truthserum", "serve", "--port", port, *flags],
            ready_path="/health/ready",
            body=list,
            majority=list,
            trained=None,
        )
        with running(server, folder) as started:
            rows = uvloop.run(_measure(started, seconds))
    ratios = [f"Time over calls, {which}" for which in ("median", "99%", "most")]
    other = [f"Other model, {which} ms" for which in ("median", "99%")]
    print_table(f"{IN_FLIGHT} in flight", ["Load", "Requests", *ratios, *other, "CPU ms a call"], rows)


if __name__ == "__main__":
    main()
