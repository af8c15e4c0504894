"""Which splits a table gets, and the command line that every peer on tables shares. Peers import this."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.cache import cached
from benchmarks.data import Split, folds, halves, load

MAX_ERRORS = (0.05, 0.1)

_FLOOR = 1e-15


def splits_of(data: Path, name: str, *, whole: bool) -> list[Split]:
    """Two capped halves; or, of the `whole` table, three quarters to train on and one to test on."""
    table = load(data, name)
    return [next(folds(table, 4))] if whole else halves(table)


def result_path(results: Path, name: str, number: int) -> Path:
    return results / f"{Path(name).name}.{number}.json"


def run_all(
    run: Callable[[Split], dict[str, Any]], data: Path, results: Path, names: list[str], *, whole: bool
) -> None:
    for name in names:
        for number, split in enumerate(splits_of(data, name, whole=whole)):
            cached(result_path(results, name, number), partial(run, split))


def scores_of(probabilities: np.ndarray, classes: list[str], labels: np.ndarray) -> dict[str, float]:
    """A class absent from the training rows is wrong for every method, and is kept out of the log loss.

    With more than two classes, the AUC is the mean over each class against the rest.
    """
    truth = labels[:, None] == np.array(classes)
    present = truth.any(axis=0)
    return {
        "accuracy": float(truth[np.arange(len(labels)), probabilities.argmax(axis=1)].mean()),
        "log_loss": float(-np.log(probabilities[truth].clip(min=_FLOOR)).mean()),
        "auc": float(roc_auc_score(truth[:, present], probabilities[:, present])),
    }


def referral_of(confidence: np.ndarray, wrong: np.ndarray, limit: float | None) -> dict[str, float] | None:
    """What a limit on confidence does to test rows. None where no limit could be promised."""
    if limit is None:
        return None
    kept = confidence >= limit
    return {"referred": float(1 - kept.mean()), "error": float(wrong[kept].sum() / max(kept.sum(), 1))}


def peer_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("sets", nargs="+", help="such as uci/iris")
    parser.add_argument("--whole", action="store_true", help="train on three quarters of each table")
    return parser
