"""The accuracy benchmark's tables. Each set counts once, as the mean of its two halves."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.reporting import PAIRED_HEADER, paired, percent, points, print_table
from benchmarks.runs import MAX_ERRORS
from truthserum.measures.figures import Figures
from truthserum.rules import OVERTURNERS, RULES

PANELS = ("default", "mts", "ucm")
PEERS = {
    "Stacking": ("stacking", "accuracy"),
    "KNORA-U": ("deslib", "KNORA-U"),
    "META-DES": ("deslib", "META-DES"),
    "CatBoost": ("catboost", "accuracy"),
    "AutoGluon": ("autogluon", "accuracy"),
}
TIMED = {"Our CPU s": "default", "AutoGluon's CPU s": "autogluon"}
Runs = list[dict[str, Any]]
"""One result for each set and half."""


def print_all(sets: list[str], found: dict[str, Runs]) -> None:
    printed, tested = (
        {
            panel: [Figures.model_validate(run[key]) for run in found[panel]]
            for panel in PANELS
            if panel in found
        }
        for key in ("printed", "tested")
    )
    verdict = _column(found["default"], "accuracy")
    others = {
        "Majority": _by_set(test.rules["majority"].accuracy.value for test in tested["default"]),
        "Best voter": _by_set(map(_chosen_voter, printed["default"], tested["default"])),
    }
    others |= {name: _column(found[part], key) for name, (part, key) in PEERS.items() if part in found}
    print_table(
        f"The verdict ({percent(verdict.mean())}% right) against other methods",
        ["Method", "Accuracy", *PAIRED_HEADER],
        [[name, percent(theirs.mean()), *paired(verdict, theirs)] for name, theirs in others.items()],
    )
    _print_costs(found)
    _print_rules(tested)
    _print_honesty(printed, tested)
    _print_referral(found)
    seconds = {title: _column(found[part], "cpu_seconds") for title, part in TIMED.items() if part in found}
    print_table(
        "Each set",
        ["Set", "Verdict", *others, *seconds],
        [
            [
                name,
                *(percent(column[at]) for column in (verdict, *others.values())),
                *(f"{spent[at]:.1f}" for spent in seconds.values()),
            ]
            for at, name in enumerate(sets)
        ],
    )


def _print_costs(found: dict[str, Runs]) -> None:
    rows = []
    for title, part, key, form in [
        ("Log loss, against stacking", "stacking", "log_loss", ".3f"),
        ("Training CPU seconds, against AutoGluon", "autogluon", "cpu_seconds", ".1f"),
    ]:
        if part not in found:
            continue
        ours, theirs = _column(found["default"], key), _column(found[part], key)
        rows.append(
            [
                title,
                f"{ours.mean():{form}}",
                f"{theirs.mean():{form}}",
                f"{(ours < theirs).sum()} of {len(ours)}",
            ]
        )
    if rows:
        print_table(
            "Log loss and training time", ["Mean", "Ours", "Theirs", "Sets where ours is lower"], rows
        )


def _print_rules(tested: dict[str, list[Figures]]) -> None:
    rows = []
    for panel, tests in tested.items():
        majority = _by_set(test.rules["majority"].accuracy.value for test in tests)
        for rule in OVERTURNERS:
            guarded = _by_set(test.rules[rule].accuracy.value for test in tests)
            unguarded = ""
            if rule in RULES:
                unguarded = points(
                    np.mean([test.proposals[rule].against_majority.gain.value for test in tests])
                )
            rows.append(
                [f"`{panel}` ({percent(majority.mean())})", rule, *paired(guarded, majority), unguarded]
            )
    print_table(
        "Each rule against its panel's majority",
        ["Panel (majority)", "Rule", *PAIRED_HEADER, "Unguarded"],
        rows,
    )


def _print_honesty(printed: dict[str, list[Figures]], tested: dict[str, list[Figures]]) -> None:
    rows = []
    for panel in printed:
        for rule in OVERTURNERS:
            said, found = (
                [figures.rules[rule].against_majority for figures in side[panel]]
                for side in (printed, tested)
            )
            gains = np.array([[change.gain.value for change in side] for side in (said, found)])
            claimed = np.array([change.better for change in said])
            means = [*gains.mean(axis=1), (gains[0] - gains[1]).mean()]
            held = f"{(gains[1, claimed] > 0).sum()} of {claimed.sum()}"
            rows.append(
                [f"`{panel}`", rule, *map(points, means), percent(np.abs(gains[0] - gains[1]).mean()), held]
            )
    header = [
        "Panel",
        "Rule",
        "Printed",
        "On test",
        "Bias",
        "Mean gap on one half",
        "Claimed gains that held",
    ]
    print_table("Gains that `train` prints against gains on the test halves", header, rows)


def _print_referral(found: dict[str, Runs]) -> None:
    """A split on which no limit could be promised counts as wholly referred."""
    rows = []
    for rate in MAX_ERRORS:
        for title, part in (("truthserum", "default"), ("MAPIE over LightGBM", "mapie")):
            if part in found:
                promised = list(filter(None, (run["referral"][str(rate)] for run in found[part])))
                held = sum(one["error"] <= rate for one in promised)
                decided = sum(1 - one["referred"] for one in promised) / len(found[part])
                made = f"{len(promised)} of {len(found[part])}"
                rows.append([rate, title, made, f"{held} of {len(promised)}", percent(1 - decided)])
    header = ["--max-error", "Method", "Promises made", "Promises that held", "Referred"]
    print_table("Referral", header, rows)


def _chosen_voter(printed: Figures, tested: Figures) -> float:
    """The test accuracy of the voter that did best on held-out training rows."""
    return next(voter.right for voter in tested.voters if voter.name == printed.best_voter) / tested.rows


def _column(runs: Runs, key: str) -> np.ndarray:
    return _by_set(run[key] for run in runs)


def _by_set(of_halves: Iterable[float]) -> np.ndarray:
    return np.fromiter(of_halves, float).reshape(-1, 2).mean(axis=1)
