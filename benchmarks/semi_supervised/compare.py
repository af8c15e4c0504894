"""The MTS paper's Tables 4-9: what unlabeled rows add, and whether HMTS and DMTS add to that."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cache import cached
from benchmarks.reporting import PAIRED_HEADER, p_value, paired, parser_for, percent, points, print_table
from benchmarks.semi_supervised.methods import METHODS, VOTING, Size
from truthserum.measures.statistics import mcnemar
from truthserum_training.semi_supervised.settings import TEXT_ENCODER

TABLES = ("mushroom", "nursery", "optdigits", "pendigits", "waveform40")
NETWORKS = ("cifar10", "cifar100", "ag_news")
TABLE_SEEDS = 3
PAIRS = {
    ("views", "labels"): "M views against labels alone",
    ("hmts", "views"): "HMTS against M views",
    ("dmts", "views"): "DMTS against M views",
}

Runs = list[dict[str, Any]]
"""For each seed, each method's result."""


def _table_run(arguments: argparse.Namespace, name: str, seed: int) -> dict[str, Any]:
    from benchmarks.semi_supervised.tables import measure

    return cached(arguments.results / name / f"{seed}.json", partial(measure, arguments.data, name, seed))


def _network_run(arguments: argparse.Namespace, name: str, method: str) -> dict[str, Any]:
    size = Size(
        arguments.steps, arguments.batch, arguments.labels, arguments.image_size, arguments.text_encoder
    )
    folder = (
        f"{name}-{size.steps}-{size.batch}-{size.labels}-{size.image_size}-{Path(size.text_encoder).name}"
    )
    path = arguments.results / folder / f"{method}.json"

    def work() -> dict[str, Any]:
        from benchmarks.semi_supervised.networks import measure

        return measure(arguments.data, name, method, size, path.with_suffix(".pt"))

    return cached(path, work)


def _print_accuracy(found: dict[str, Runs]) -> None:
    def mean(runs: Runs, method: str) -> str:
        return percent(np.mean([run[method]["test"] for run in runs])) if method in runs[0] else "-"

    rows = [[name, *(mean(runs, method) for method in METHODS)] for name, runs in found.items()]
    print_table("Test accuracy", ["Data", *(method.title for method in METHODS.values())], rows)


def _print_gains(found: dict[str, Runs]) -> None:
    """For networks. The test covers the choice of test rows, and not the choice of the one seed."""

    def gain(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
        wrong, was_wrong = set(ours["test_mistakes"]), set(theirs["test_mistakes"])
        chance = mcnemar(len(was_wrong - wrong), len(wrong - was_wrong))
        return f"{points(ours['test'] - theirs['test'])} ({p_value(chance)})"

    rows = [
        [
            name,
            *(gain(run[ours], run[theirs]) if {ours, theirs} <= set(run) else "-" for ours, theirs in PAIRS),
        ]
        for name, (run,) in found.items()
    ]
    print_table("Points of test accuracy (McNemar's p)", ["Data", *PAIRS.values()], rows)


def _print_close_votes(found: dict[str, Runs]) -> None:
    rows = []
    for name, runs in found.items():
        counts = [run["views"]["close_votes"] for run in runs]
        total = {key: sum(count[key] for count in counts) for key in counts[0]}
        shares = [percent(total[method] / total["close"]) if total["close"] else "-" for method in VOTING]
        rows.append([name, f"{total['close']:,} of {total['rows']:,}", *shares])
    titles = [METHODS[method].title for method in VOTING]
    print_table("Pseudo-label accuracy on close votes", ["Data", "Close votes", *titles], rows)


def _print_command(found: dict[str, Runs]) -> None:
    """What `train` serves with and without the flag, and what it said of itself."""
    rows, parts = [], ("without", "with", "printed")
    for name, runs in found.items():
        means = [percent(np.mean([run["command"][part] for run in runs])) for part in parts]
        rows.append([name, *means, f"{sum(run['command']['kept'] for run in runs)} of {len(runs)}"])
    header = ["Data", "train", "train --semi-supervised", "Its held-out figure", "Pseudo-labels kept"]
    print_table("The command on tables", header, rows)
    runs = [run for runs in found.values() for run in runs]
    rows = [
        [title, *paired([run[ours]["test"] for run in runs], [run[theirs]["test"] for run in runs])]
        for (ours, theirs), title in PAIRS.items()
    ]
    served = [[run["command"][part] for run in runs] for part in ("with", "without")]
    rows.append(["train --semi-supervised against train", *paired(*served)])
    print_table("Over all splits of the tables", ["", *PAIRED_HEADER], rows)


def main() -> None:
    parser = parser_for("semi_supervised.compare", __doc__)
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go at once")
    parser.add_argument("--steps", type=int, help="for each network, in place of the default of `train`")
    parser.add_argument("--batch", type=int, help="labelled rows in a step, likewise")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="for the networks")
    parser.add_argument("--labels", type=int, help="for each network, in place of the paper's amount")
    parser.add_argument("--image-size", type=int, choices=(16, 32), default=Size.image_size)
    parser.add_argument("--text-encoder", default=TEXT_ENCODER, metavar="NAME")
    arguments = parser.parse_args()
    names = arguments.sets or [*TABLES, *NETWORKS]
    with ProcessPoolExecutor(arguments.jobs, mp_context=get_context("spawn")) as pool:
        tables = {
            name: [pool.submit(_table_run, arguments, name, seed) for seed in range(TABLE_SEEDS)]
            for name in names
            if name not in NETWORKS
        }
        networks = {
            name: {method: pool.submit(_network_run, arguments, name, method) for method in arguments.methods}
            for name in names
            if name in NETWORKS
        }
    of_tables = {name: [run.result() for run in runs] for name, runs in tables.items()}
    of_networks = {
        name: [{method: run.result() for method, run in runs.items()}] for name, runs in networks.items()
    }
    _print_accuracy(of_tables | of_networks)
    _print_close_votes(of_tables | (of_networks if "views" in arguments.methods else {}))
    if of_tables:
        _print_command(of_tables)
    if of_networks:
        _print_gains(of_networks)
        header = ["Data", "Labelled", "Unlabeled", "Validation", "Test", "Steps", "Device"]
        sizes = {name: runs[0][next(iter(arguments.methods))] for name, runs in of_networks.items()}
        rows = [[name, *run["rows"], run["steps"], run["device"]] for name, run in sizes.items()]
        print_table("Sizes", header, rows)


if __name__ == "__main__":
    main()
