"""shap's exact and permutation explainers on a bundle, timed beside its reasons. See `benchmarks.reasons`."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shap

from truthserum.arrays import take_rows
from truthserum.encoding.baseline import baseline_rows
from truthserum.inference.model import Model

PERMUTATIONS = [1, 2, 4, 8, 16, 32, 64]


class Game:
    """One row's log-odds, as shap takes them: a cell is the number of the first row that has its value.

    So shap does no encoding, sees whole columns, and can skip those that are equal to the baseline's.
    """

    def __init__(self, model: Model, row: dict[str, Any]) -> None:
        schema = model.manifest.table_schema
        rows = [*baseline_rows(schema, model.manifest.profile), row]
        self._model, self._encoded = model, model.encoder.encode_rows(rows)
        self._owners = [schema.names.index(feature.column) for feature in model.encoder.features]
        self._label = model.decide(self._encoded).label[-1]
        columns = [[one[name] for one in rows] for name in schema.names]
        cells = np.array([[column.index(cell) for cell in column] for column in columns], dtype=float).T
        self.masker, self.row = shap.maskers.Independent(cells[:-1]), cells[-1:]

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        features = np.take_along_axis(self._encoded.features, cells[:, self._owners].astype(int), axis=0)
        mixed = replace(take_rows(self._encoded, np.zeros(len(cells), dtype=int)), features=features)
        probabilities = self._model.decide(mixed).verdict.probabilities
        others = np.delete(probabilities, self._label, axis=1).sum(axis=1)
        return np.log(probabilities[:, self._label] / others)

    def exact(self) -> np.ndarray:
        return shap.ExactExplainer(self, self.masker)(self.row, silent=True).values[0]

    def sampled(self, permutations: int, seed: int) -> np.ndarray:
        explainer = shap.PermutationExplainer(self, self.masker, seed=seed)
        return explainer(self.row, max_evals=permutations * (2 * self.row.size + 1), silent=True).values[0]


def ours(model: Model, row: dict[str, Any]) -> list[float]:
    names = model.manifest.table_schema.names
    [found] = model.reasons(model.encoder.encode_rows([row]), [[row[name] for name in names]])
    by_column = {reason.column: reason.contribution for reason in found.reasons}
    return [by_column[name] for name in names]


def measured(explain: Callable[[int], Any], exact: np.ndarray) -> dict[str, float]:
    # shap compiles its loops on their first use.
    explain(0)
    started = time.process_time()
    values = np.array([explain(row) for row in range(len(exact))])
    return {
        "seconds": (time.process_time() - started) / len(exact),
        "error": float(np.sqrt(np.mean(np.square(values - exact)))),
        "same_lead": float(np.mean(values.argmax(axis=1) == exact.argmax(axis=1))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("rows", type=Path, help="a JSON list")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    model, rows = Model.load(arguments.bundle), json.loads(arguments.rows.read_text())
    games = [Game(model, row) for row in rows]
    exact = np.array([game.exact() for game in games])
    results = {"truthserum": measured(lambda row: ours(model, rows[row]), exact)}
    for count in PERMUTATIONS:
        found = measured(lambda row, count=count: games[row].sampled(count, seed=row), exact)
        results[f"shap, {count} permutation{'s' * (count > 1)}"] = found
        if found["error"] <= results["truthserum"]["error"]:
            break
    arguments.output.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
