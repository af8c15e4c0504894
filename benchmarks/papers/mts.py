"""Tables 1 to 3 of Luo and Liu, "Machine truth serum": as published, with our defaults, and as printed."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.cache import cached
from benchmarks.data import Split, folds, load
from benchmarks.ours import Prepared, prepared
from benchmarks.reporting import parser_for, percent, points, print_table
from truthserum.bundles.files import Bundle
from truthserum.decisions.batch import Evidence
from truthserum.inference.graphs import Graph, panel_input
from truthserum.inference.model import Model
from truthserum.rules.majority import ballots
from truthserum_training.options import Options
from truthserum_training.panel.voters import quietly_on_one_thread
from truthserum_training.pipeline.fitting import Trained, fit


@dataclass(frozen=True)
class Printed:
    """What the paper gives for one set. Tables 1 and 2 are in percent: the majority, HMTS and DMTS."""

    parts: int | None  # one of so many parts is the test set; None where the set has its own
    lead: int  # a majority that leads by no more votes is high disagreement
    all_rows: tuple[float, float, float]
    high: tuple[float, float, float]
    low: tuple[float, float, float]
    table_3: tuple[float, ...]


# fmt: off
PAPER = {
    "breast_cancer": Printed(2, 3, (92.96, 95.42, 94.01), (82.35, 98.04, 90.20), (95.29, 94.85, 95.29),
                             (94.37, 94.37, 94.01, 94.72, 96.13, 94.01)),
    "movie_review": Printed(5, 3, (80.25, 82.00, 81.75), (29.73, 43.24, 43.24), (85.40, 85.95, 85.67),
                            (75.10, 77.20, 81.60, 70.30, 80.85, 80.60)),
    "spambase": Printed(2, 3, (73.57, 75.83, 76.30), (28.19, 60.40, 75.17), (76.71, 76.89, 76.38),
                        (74.74, 74.65, 74.17, 75.91, 76.87, 77.35)),
    "australian": Printed(2, 3, (81.74, 84.06, 82.94), (62.79, 76.74, 72.09), (84.44, 85.10, 84.44),
                          (82.03, 84.06, 84.06, 85.22, 83.44, 82.94)),
    "german": Printed(2, 3, (76.00, 77.20, 76.20), (66.67, 80.00, 68.89), (76.92, 76.92, 76.92),
                      (72.20, 74.80, 73.80, 77.20, 77.20, 76.20)),
    "waveform": Printed(2, 6, (85.04, 85.60, 85.64), (42.59, 62.96, 68.52), (85.98, 86.10, 86.02),
                        (81.80, 82.60, 85.36, 84.00, 85.48, 85.60)),
    "statlog": Printed(None, 5, (86.70, 87.05, 86.75), (23.08, 53.33, 24.62), (88.84, 88.79, 88.84),
                       (85.85, 86.15, 86.85, 82.70, 87.10, 86.75)),
    "optical": Printed(None, 3, (97.50, 97.66, 97.61), (40.00, 53.33, 60.00), (97.98, 98.04, 97.92),
                       (93.99, 94.88, 92.21, 95.83, 97.61, 97.66)),
    "pendigits": Printed(None, 3, (95.08, 95.48, 95.54), (57.32, 68.15, 66.88), (96.86, 96.77, 96.89),
                         (94.97, 95.45, 90.59, 95.43, 95.57, 95.51)),
}
# fmt: on
BASELINES = ["AdaBoost", "Random forest", "Weighted majority", "Stacking"]
SETTINGS = {
    "published": Options(panel="mts", as_published=True),
    "guarded": Options(panel="mts"),
    "default": Options(),
}
MAJORITIES = {"Up to 9 votes": range(10), "10 to 12": range(10, 13), "13 or 14": (13, 14), "All 15": (15,)}
_RULES = ("surprisingly_popular", "dmts")


def split_of(data: Path, name: str) -> Split:
    if parts := PAPER[name].parts:
        return next(folds(load(data, f"paper/{name}"), parts))
    return Split(load(data, f"paper/{name}", "train"), load(data, f"paper/{name}", "test"))


def run(data: Path, name: str, setting: str) -> dict[str, Any]:
    """For each kind of row, how many there are and how many each method has right."""
    split = prepared(split_of(data, name))
    trained = fit(split.dataset, SETTINGS[setting])
    decisions = Model(trained.bundle).decide(split.test)
    answers = decisions.labels_by_policy
    if setting == "guarded":
        with quietly_on_one_thread():
            answers |= _over_voters(trained, decisions.evidence) | _over_features(trained.bundle, split)
    ranked = np.sort(decisions.evidence.count.counts, axis=1)
    high = ranked[:, -1] - ranked[:, -2] <= PAPER[name].lead
    kinds = {"all_rows": high | ~high, "high": high, "low": ~high}
    kinds |= {title: np.isin(ranked[:, -1], sizes) for title, sizes in MAJORITIES.items()}
    return {
        kind: {"rows": int(rows.sum())}
        | {method: int((given == split.test_labels)[rows].sum()) for method, given in answers.items()}
        for kind, rows in kinds.items()
    }


def _over_voters(trained: Trained, test: Evidence) -> dict[str, np.ndarray]:
    """Both learn from the panel's out-of-fold answers. A vote weighs its voter's log-odds of being right."""
    held_out, labels = trained.held_out.decisions, trained.held_out.labels
    rows, _, classes = held_out.evidence.probabilities.shape
    right = (held_out.evidence.count.votes == labels[:, None]).sum(axis=0)
    weights = np.log((classes - 1) * (right + 1) / (rows - right + 1))
    stacking = LogisticRegression(max_iter=1000).fit(
        held_out.evidence.probabilities.reshape(rows, -1), labels
    )
    return {
        "Weighted majority": (weights @ ballots(test.count.votes, classes)).argmax(axis=1),
        "Stacking": stacking.predict(test.probabilities.reshape(len(test.probabilities), -1)),
    }


def _over_features(bundle: Bundle, split: Prepared) -> dict[str, np.ndarray]:
    """Fifteen trees each, as in the paper, on the features that the panel sees."""
    graphs = {column: Graph(bundle.files[file]) for column, file in bundle.manifest.graphs.columns.items()}
    training, test = (
        panel_input(rows, graphs, len(split.classes)).features for rows in (split.dataset.encoded, split.test)
    )
    models = {
        # Its default trees, of one split, cannot tell ten classes apart in 15 rounds.
        "AdaBoost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=6), n_estimators=15, random_state=0),
        "Random forest": RandomForestClassifier(15, random_state=0),
    }
    return {name: model.fit(training, split.dataset.labels).predict(test) for name, model in models.items()}


def print_tables(found: dict[str, dict[str, Any]]) -> None:
    header = ["Set", "Rows", "Paper: majority", "HMTS", "DMTS", "As published: majority", "HMTS", "DMTS"]
    header += ["Guarded: HMTS", "DMTS", "Verdict"]
    for kind, title in {
        "all_rows": "all rows",
        "high": "high disagreement",
        "low": "low disagreement",
    }.items():
        rows = []
        for name, runs in found.items():
            majority, *rules = getattr(PAPER[name], kind)
            published, guarded = runs["published"][kind], runs["guarded"][kind]
            rows.append(
                [
                    name,
                    published["rows"],
                    f"{majority:.2f}",
                    *(f"{rule - majority:+.2f}" for rule in rules),
                    percent(published["majority"] / published["rows"]) if published["rows"] else "",
                    *(_gain(published, rule) for rule in _RULES),
                    *(_gain(guarded, rule) for rule in (*_RULES, "verdict")),
                ]
            )
        print_table(f"Tables 1 and 2, {title}", header, rows)
    print_table(
        "Points that HMTS, as published, gains on the whole set, by the size of the majority",
        ["Set", *MAJORITIES],
        [
            [name, *(_share_of_gain(runs["published"], kind) for kind in MAJORITIES)]
            for name, runs in found.items()
        ],
    )
    columns = [("guarded", name) for name in BASELINES] + [("published", rule) for rule in _RULES]
    columns += [("guarded", "verdict"), ("default", "verdict")]
    ours = [
        [_accuracy(runs[setting]["all_rows"], method) for setting, method in columns]
        for runs in found.values()
    ]
    theirs = [PAPER[name].table_3 for name in found]
    print_table(
        "Table 3, with the paper's figures in brackets",
        ["Set", *BASELINES, "HMTS", "DMTS", "Verdict, `mts`", "Verdict, `default`"],
        map(_beside, [*found, "Mean"], [*ours, np.mean(ours, axis=0)], [*theirs, np.mean(theirs, axis=0)]),
    )


def _accuracy(counts: dict[str, int], method: str) -> float:
    return counts[method] / counts["rows"]


def _gain(counts: dict[str, int], method: str) -> str:
    return points(_accuracy(counts, method) - _accuracy(counts, "majority")) if counts["rows"] else ""


def _share_of_gain(run: dict[str, dict[str, int]], kind: str) -> str:
    return points((run[kind]["surprisingly_popular"] - run[kind]["majority"]) / run["all_rows"]["rows"])


def _beside(name: str, ours: Any, theirs: Any) -> list[str]:
    both = [f"{percent(our)} ({their:.2f})" for our, their in zip(ours, theirs, strict=False)]
    return [name, *both, *map(percent, ours[len(theirs) :])]


def main() -> None:
    arguments = parser_for("papers.mts", __doc__).parse_args()
    found: dict[str, dict[str, Any]] = {name: {} for name in arguments.sets or PAPER}
    for name, runs in found.items():
        for setting in SETTINGS:
            path = arguments.results / f"{name}.{setting}.json"
            runs[setting] = cached(path, partial(run, arguments.data, name, setting))
    print_tables(found)


if __name__ == "__main__":
    main()
