"""The verdict against the majority and its peers on small tables, and printed gains against real ones."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.results import print_all
from benchmarks.accuracy.stacking import stack
from benchmarks.cache import cached, cpu_seconds
from benchmarks.data import Split, halves, load, reporting_sets
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.ours import prepared, training_set
from benchmarks.reporting import parser_for
from benchmarks.runs import MAX_ERRORS, referral_of
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.measures import scores
from truthserum_training.evaluation import UNSEEN, measure
from truthserum_training.options import Options
from truthserum_training.panel.members import Panel
from truthserum_training.pipeline.fitting import fit
from truthserum_training.rules.nesting import HeldOut
from truthserum_training.rules.referral import fit_referral

PARTS = ["default", "stacking", "deslib", "ucm", "mts", "catboost", "mapie", "autogluon"]


def run_panel(panel: Panel, split: Split) -> dict[str, Any]:
    started = cpu_seconds()
    trained = fit(training_set(split.train), Options(panel=panel))
    spent, bundle = cpu_seconds() - started, trained.bundle
    model, encoded = Model(bundle), prepared(split)
    decisions = model.decide(encoded.test)
    tested = measure(decisions, encoded.test_labels, classes=model.classes, voters=model.voters)
    return {
        **_scores(decisions.verdict.probabilities, encoded.test_labels),
        "cpu_seconds": spent,
        "printed": bundle.manifest.figures.model_dump(),
        "tested": tested.model_dump(),
        "referral": {
            str(rate): referral_of(
                decisions.confidence, decisions.label != encoded.test_labels, _limit(trained.held_out, rate)
            )
            for rate in MAX_ERRORS
        },
    }


def _limit(held_out: HeldOut, max_error: float) -> float | None:
    """What `--max-error` would have set, without fitting again."""
    wrong = held_out.decisions.label != held_out.labels
    try:
        return fit_referral(
            held_out.decisions.confidence, wrong, held_out.groups, max_error
        ).smallest_confidence
    except InputError:
        return None


def run_stacking(split: Split, recording: Path) -> dict[str, float]:
    encoded = prepared(split)
    return _scores(stack(encoded, recording), encoded.test_labels)


def _scores(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """A class absent from the training half is wrong for every method, and is kept out of the log loss."""
    seen = np.flatnonzero(labels != UNSEEN)
    return {
        "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        "log_loss": scores.log_loss(probabilities[seen, labels[seen]]).value,
    }


def main() -> None:
    parser = parser_for("accuracy.tables", __doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="run only these")
    add_environments_option(parser)
    arguments = parser.parse_args()
    results, sets = arguments.results, arguments.sets or reporting_sets(arguments.data)
    keys = [f"{name}.{half}" for name in sets for half in range(2)]
    # Every table sets the default panel against something, and DESlib reads what stacking recorded.
    parts = {"default", *arguments.parts, *(["stacking"] if "deslib" in arguments.parts else [])}
    for part in sorted(parts, key=PARTS.index):
        if all((results / part / f"{key}.json").exists() for key in keys):
            continue
        if part in ("catboost", "mapie", "autogluon"):
            names = [f"uci/{name}" for name in sets]
            run_peer(part, arguments.environments, arguments.data, results / part, *names)
        elif part == "deslib":
            run_peer(
                part,
                arguments.environments,
                results / part,
                *(results / "stacking" / f"{key}.npz" for key in keys),
            )
        else:
            _run_here(part, arguments.data, sets, results / part)
    found = {
        part: [json.loads((results / part / f"{key}.json").read_text()) for key in keys] for part in parts
    }
    print_all(sets, found)


def _run_here(part: str, data: Path, sets: list[str], results: Path) -> None:
    for name in sets:
        for half, split in enumerate(halves(load(data, f"uci/{name}"))):
            path = results / f"{name}.{half}.json"
            if part == "stacking":
                cached(path, partial(run_stacking, split, path.with_suffix(".npz")))
            else:
                cached(path, partial(run_panel, part, split))


if __name__ == "__main__":
    main()
