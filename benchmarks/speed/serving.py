"""truthserum, with every rule and its durable audit, against servers that give the majority alone.

All have the same 15 fitted voters. Each is started on loopback, checked, and loaded with wrk, which must be
installed. The servers take turns in each round, and every figure is the median of the rounds.
"""

import argparse
import os
import sys
import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile

import httpx
import numpy as np

from benchmarks.environments import add_environments_option
from benchmarks.reporting import print_table
from benchmarks.speed import servers, wrk
from benchmarks.speed.served_models import (
    NAME,
    Spambase,
    Trained,
    add_spambase_arguments,
    jury_model,
    text_model,
)
from benchmarks.speed.servers import Rows, Running, Server
from truthserum.arrays import in_chunks
from truthserum.inference.graphs import Graph
from truthserum.inference.model import CHUNK_ROWS

OURS = "truthserum"
LARGE = 1000

_AGREEMENT = 0.998
"""The peers scale in float32, or keep float64 throughout, so a row on a boundary may fall either way."""

_COLUMNS = {
    "rate": ("Rows/s", ",.0f"),
    "median": ("Median ms", ",.2f"),
    "p99": ("p99 ms", ",.1f"),
    "cpu": ("CPU ms a request", ".2f"),
    "start": ("Seconds to ready", ".2f"),
    "memory": ("MB after single rows", ".0f"),
    "memory after bulk": ("MB after 1,000-row requests", ".0f"),
    "agreement": ("Same majority", ".2%"),
}

Figures = dict[str, float]


@dataclass(frozen=True)
class Load:
    title: str
    rows: int
    connections: int


ALONE = Load("Single rows, 1 connection", 1, 1)
CROWD = Load("Single rows, 32 connections", 1, 32)
BULK = Load("1,000-row requests, 4 connections", LARGE, 4)
BESIDE = Load("Single rows, 1 connection, while another sends 1,000-row requests", 1, 1)


def main() -> None:
    arguments = _arguments()
    spambase = Spambase(arguments.data, arguments.results)
    mts = spambase.trained("mts")
    makers: dict[str, Callable[[], Server]] = {
        OURS: lambda: servers.truthserum(mts),
        "FastAPI, ONNX": lambda: servers.fastapi_onnx(mts),
        "MLServer, ONNX": lambda: servers.mlserver(mts, arguments.environments, onnx=True),
        "BentoML, ONNX": lambda: servers.bentoml(mts, arguments.environments, onnx=True),
        "MLServer, scikit-learn": lambda: servers.mlserver(mts, arguments.environments, onnx=False),
        "BentoML, scikit-learn": lambda: servers.bentoml(mts, arguments.environments, onnx=False),
        "truthserum, two workers": lambda: servers.truthserum(mts, workers=2),
        "truthserum, default panel": lambda: servers.truthserum(spambase.trained("default")),
        "truthserum, text": lambda: servers.truthserum(*text_model(arguments.data, arguments.results)),
        "truthserum, jury of 29": lambda: servers.truthserum(*jury_model(arguments.data, arguments.results)),
    }
    chosen = {name: make() for name, make in makers.items() if name in (OURS, *(arguments.servers or makers))}
    rounds = defaultdict(list)
    for number in range(arguments.rounds):
        for name, server in chosen.items():
            print(f"Round {number + 1}: {name}", file=sys.stderr)
            rounds[name].append(
                _measure(server, server.rows or spambase.rows, arguments.results, arguments.seconds)
            )
    _print_servers(rounds)
    _print_graphs(mts, spambase.rows[:LARGE])
    print(f"One synchronous write to the store's disk takes {_flush_milliseconds(arguments.results):.2f} ms.")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.serving", description=__doc__)
    add_spambase_arguments(parser)
    parser.add_argument("--servers", nargs="+", metavar="NAME", help="only these beside truthserum")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of a load in a round; twice that in bulk")
    add_environments_option(parser)
    return parser.parse_args()


def _measure(server: Server, rows: Rows, scratch: Path, seconds: int) -> dict[Load | None, Figures]:
    with servers.running(server, scratch) as running, ThreadPoolExecutor() as background:
        load = partial(_load, server, running, rows)
        # A first second lets BentoML tune its batches, and fills everyone's caches.
        figures = {}
        for single_rows in (ALONE, CROWD):
            load(single_rows, 1)
            figures[single_rows] = load(single_rows, seconds)
        whole = {"start": running.start_seconds, "memory": running.megabytes()}
        whole["agreement"] = _agreement(server, running, rows)
        figures[BULK] = load(BULK, 2 * seconds)
        large = background.submit(load, replace(BULK, connections=1), seconds)
        figures[BESIDE] = load(BESIDE, seconds)
        large.result()
        return {**figures, None: whole | {"memory after bulk": running.megabytes()}}


def _agreement(server: Server, running: Running, rows: Rows) -> float:
    """The share of the rows on which the server's majority is that of the bundle, run in this process."""
    found = []
    for chunk in in_chunks(len(rows), LARGE):
        reply = httpx.post(
            running.url + server.path, json=server.body(rows[chunk]), trust_env=False, timeout=60
        )
        found += server.majority(reply.raise_for_status().json())
    model = server.trained.load()
    share = float((model.decide(model.encoder.encode_rows(rows)).evidence.count.majority == found).mean())
    if share < _AGREEMENT:
        raise SystemExit(
            f"{running.process.cmdline()} gives the voters' majority on only {share:.1%} of rows."
        )
    return share


def _load(server: Server, running: Running, rows: Rows, load: Load, seconds: int) -> Figures:
    starts = range(0, len(rows) - load.rows + 1, load.rows)
    bodies, url = [server.body(rows[at : at + load.rows]) for at in starts], running.url + server.path
    before = running.cpu_seconds()
    served = wrk.post(url, bodies, connections=load.connections, seconds=seconds)
    spent = running.cpu_seconds() - before
    if served.failures:
        raise SystemExit(f"{running.process.cmdline()} failed {served.failures} requests: {load.title}.")
    # This waits its turn behind whatever wrk left unanswered, which would slow the next load.
    httpx.post(url, json=bodies[0], trust_env=False, timeout=60).raise_for_status()
    return {
        "rate": served.requests * load.rows / served.seconds,
        "median": served.median_ms,
        "p99": served.p99_ms,
        "cpu": 1000 * spent / served.requests,
    }


def _print_servers(rounds: dict[str, list[dict[Load | None, Figures]]]) -> None:
    def each(name: str, load: Load | None, figure: str) -> list[float]:
        return [one[load][figure] for one in rounds[name]]

    def cells(name: str, load: Load | None, figures: Sequence[str]) -> list[str]:
        medians = {figure: median(each(name, load, figure)) for figure in figures}
        return [format(value, _COLUMNS[key][1]) for key, value in medians.items()]

    def lead(name: str, load: Load) -> str:
        """A ratio for each round: their median, and their range."""
        if load is BESIDE:
            ratios = np.divide(each(name, load, "median"), each(OURS, load, "median"))
        else:
            ratios = np.divide(each(OURS, load, "rate"), each(name, load, "rate"))
        return "" if name == OURS else f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"

    for load in (CROWD, ALONE, BULK, BESIDE):
        figures = ["median", "p99"] if load is BESIDE else ["rate", "median", "p99", "cpu"]
        compared = "median" if load is BESIDE else "rows/s"
        header = ["Server", *(_COLUMNS[figure][0] for figure in figures), f"Our lead in {compared}"]
        print_table(
            load.title, header, [[name, *cells(name, load, figures), lead(name, load)] for name in rounds]
        )
    figures = ["start", "memory", "memory after bulk", "agreement"]
    header = ["Server", *(_COLUMNS[figure][0] for figure in figures)]
    print_table("Start, memory and answers", header, [[name, *cells(name, None, figures)] for name in rounds])


def _flush_milliseconds(folder: Path) -> float:
    """No server that records before it replies can answer one caller sooner."""
    with TemporaryFile(dir=folder) as file:

        def flush() -> None:
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())

        return 1000 * median(timeit.repeat(flush, number=1, repeat=500))


def _print_graphs(trained: Trained, rows: Rows) -> None:
    """Both run on one thread, in the chunks that the server uses or whole, whichever is faster."""
    model = trained.load()
    ours = Graph((trained.models / NAME / "1" / model.manifest.graphs.panel).read_bytes())
    stock, encoded = Graph(trained.stock_graph.read_bytes()), model.encoder.encode_rows(rows)
    matrix = np.array([list(row.values()) for row in rows], dtype=np.float32)

    def milliseconds(graph: Graph, name: str, values: np.ndarray) -> float:
        def run(size: int) -> None:
            for chunk in in_chunks(len(values), size):
                graph.run([], {name: values[chunk]})

        sizes = (CHUNK_ROWS, len(values))
        return 1000 * min(
            median(timeit.repeat(lambda size=size: run(size), number=1, repeat=9)) for size in sizes
        )

    lines = []
    for count in (1, LARGE):
        theirs = milliseconds(stock, "rows", matrix[:count])
        own = milliseconds(ours, "features", encoded.features[:count])
        lines.append([f"{count:,}", f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.2f}x"])
    header = ["Rows", "Stock export: votes, ms", "Panel graph: votes, beliefs and neighbours, ms", "Our lead"]
    print_table("The graph alone", header, lines)


if __name__ == "__main__":
    main()
