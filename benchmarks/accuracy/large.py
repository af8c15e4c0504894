"""The verdict against CatBoost and AutoGluon, on large tables and on categories with thousands of levels."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.many_level_tables import CATEGORIES, write_tables
from benchmarks.cache import cpu_seconds
from benchmarks.data import Split
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.ours import as_read, training_set
from benchmarks.reporting import parser_for, percent, print_table
from benchmarks.runs import result_path, run_all, scores_of
from truthserum.inference.model import Model
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

LARGE = ["adult", "bank_marketing", "magic", "letter", "fars"]
PARTS = ["ours", "as_numbers", "catboost", "best_quality"]
BEST_QUALITY_SECONDS = 300


def run(split: Split, *, declared: bool) -> dict[str, Any]:
    started = cpu_seconds()
    bundle = fit(training_set(split.train, declared=declared), Options()).bundle
    spent, model = cpu_seconds() - started, Model(bundle)
    probabilities = model.decide(model.encoder.encode_table(as_read(split.test))).verdict.probabilities
    return {**scores_of(probabilities, model.classes, split.test.labels), "cpu_seconds": spent}


def main() -> None:
    parser = parser_for("accuracy.large", __doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="run only these")
    add_environments_option(parser)
    arguments = parser.parse_args()
    results, environments = arguments.results, arguments.environments
    write_tables(results / "tables", environments)
    for title, folder, names, skipped in [
        (
            "Categories with thousands of levels",
            results / "tables",
            [f"levels/{name}" for name in CATEGORIES],
            "best_quality",
        ),
        ("Large tables", arguments.data, [f"uci/{name}" for name in LARGE], "as_numbers"),
    ]:
        names = [name for name in names if not arguments.sets or Path(name).name in arguments.sets]
        parts = [part for part in arguments.parts if part != skipped and names]
        for part in parts:
            if not all(result_path(results / part, name, 0).exists() for name in names):
                _run_part(part, folder, results / part, names, environments)
        if parts:
            _print(title, results, names, parts)


def _run_part(part: str, folder: Path, results: Path, names: list[str], environments: Path) -> None:
    if part in ("ours", "as_numbers"):
        run_all(partial(run, declared=part == "ours"), folder, results, names, whole=True)
    elif part == "catboost":
        run_peer(part, environments, folder, results, *names, "--whole")
    else:
        limit = f"--best-quality={BEST_QUALITY_SECONDS}"
        run_peer("autogluon", environments, folder, results, *names, "--whole", limit)


def _print(title: str, results: Path, names: list[str], parts: list[str]) -> None:
    measures: dict[str, Callable[[float], str]] = {
        "accuracy": percent,
        "auc": "{:.3f}".format,
        "log_loss": "{:.3f}".format,
        "cpu_seconds": "{:.0f}".format,
    }
    found = {
        Path(name).name: [json.loads(result_path(results / part, name, 0).read_text()) for part in parts]
        for name in names
    }
    found["Mean"] = [
        {key: np.mean([run[key] for run in runs]) for key in measures}
        for runs in zip(*found.values(), strict=True)
    ]
    rows = [
        [name, *(" / ".join(form(run[key]) for run in runs) for key, form in measures.items())]
        for name, runs in found.items()
    ]
    print_table(f"{title}: {' / '.join(parts)}", ["Set", "Accuracy", "AUC", "Log loss", "CPU s"], rows)


if __name__ == "__main__":
    main()
