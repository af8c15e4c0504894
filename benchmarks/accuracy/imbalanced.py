"""Rare classes and unequal costs: the rules against the majority, and the verdict against LightGBM."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

from benchmarks.cache import cached
from benchmarks.data import Split, halves, load, reporting_sets
from benchmarks.ours import as_read, training_set
from benchmarks.peers.lightgbm_frames import QUIET, frames_of
from benchmarks.reporting import PAIRED_HEADER, paired, parser_for, percent, print_table
from truthserum.inference.model import Model
from truthserum.inference.tables import score
from truthserum.measures.objective import Cost, Objective
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

RULES = ("verdict", "majority", "surprisingly_popular", "dmts", "ucm")
CREDIT, CREDIT_SEEDS, COST_OF_A_BAD_LOAN = "paper/german", 5, 5

Measure = Callable[[np.ndarray, np.ndarray], float]


def balanced_accuracy(labels: np.ndarray, answers: np.ndarray) -> float:
    return float(np.mean([np.mean(answers[labels == label] == label) for label in np.unique(labels)]))


def saving(labels: np.ndarray, answers: np.ndarray, *, bad: str) -> float:
    """The cost for each row, negated so that more is better."""
    return -float(np.mean((labels != answers) * np.where(labels == bad, COST_OF_A_BAD_LOAN, 1)))


def run(split: Split, objective: Objective, measure: Measure) -> dict[str, Any]:
    model = Model(fit(training_set(split.train), Options(objective=objective)).bundle)
    columns = score(model, as_read(split.test)).columns
    answers = {rule: columns["label" if rule == "verdict" else rule] for rule in RULES}
    (training, test), labels = frames_of(split), split.train.labels
    peer = LGBMClassifier(class_weight="balanced", **QUIET)
    if len(set(labels)) == 2:
        peer = TunedThresholdClassifierCV(LGBMClassifier(**QUIET), scoring=make_scorer(measure))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of classes with very few rows
        answers["lightgbm"] = peer.fit(training, labels).predict(test)
    return {name: measure(split.test.labels, np.array(found)) for name, found in answers.items()}


def main() -> None:
    arguments = parser_for("accuracy.imbalanced", __doc__).parse_args()
    found = {}
    for name in arguments.sets or reporting_sets(arguments.data):
        table = load(arguments.data, f"uci/{name}")
        sizes = np.unique(table.labels, return_counts=True)[1]
        if sizes.max() >= 2 * sizes.min():
            work = partial(run, objective=Objective(name="balanced"), measure=balanced_accuracy)
            found[name] = _mean(
                [
                    cached(arguments.results / f"{name}.{half}.json", partial(work, split))
                    for half, split in enumerate(halves(table))
                ]
            )
    methods = [*RULES, "lightgbm"]
    column = {method: [scores[method] for scores in found.values()] for method in methods}
    rows = [[name, *(percent(scores[method]) for method in methods)] for name, scores in found.items()]
    rows.append(["Mean", *(percent(np.mean(column[method])) for method in methods)])
    print_table("Balanced accuracy", ["Set", *methods], rows)
    pairs = [*((rule, "majority") for rule in RULES if rule != "majority"), ("verdict", "lightgbm")]
    rows = [[f"{ours} against {theirs}", *paired(column[ours], column[theirs])] for ours, theirs in pairs]
    print_table(f"Over {len(found)} sets", ["", *PAIRED_HEADER], rows)

    credit = load(arguments.data, CREDIT)
    classes, sizes = np.unique(credit.labels, return_counts=True)
    bad, good = map(str, classes[sizes.argsort()])
    objective = Objective(costs=[Cost(true=bad, decided=good, amount=COST_OF_A_BAD_LOAN)])
    work = partial(run, objective=objective, measure=partial(saving, bad=bad))
    costs = _mean(
        [
            cached(arguments.results / f"german.{seed}.{half}.json", partial(work, split))
            for seed in range(CREDIT_SEEDS)
            for half, split in enumerate(halves(credit, seed))
        ]
    )
    print_table("Cost for each row on german", methods, [[f"{-costs[method]:.3f}" for method in methods]])


def _mean(runs: list[dict[str, float]]) -> dict[str, float]:
    return {method: float(np.mean([run[method] for run in runs])) for method in runs[0]}


if __name__ == "__main__":
    main()
