"""AutoGluon's default preset, with no time limit, on one thread. `benchmarks.accuracy.tables` starts this."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from autogluon.tabular import TabularPredictor

from benchmarks.cache import cached, cpu_seconds
from benchmarks.data import TARGET, Split, Table, halves, load


def as_frame(table: Table) -> pd.DataFrame:
    return table.frame.astype(dict.fromkeys(table.categorical, "category"))


def run(split: Split) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        # Left to guess, it takes a small table with many classes for a regression.
        problem = "binary" if len(set(split.train.labels)) == 2 else "multiclass"
        started = cpu_seconds()
        predictor = TabularPredictor(TARGET, problem_type=problem, path=f"{folder}/model", verbosity=1)
        predictor.fit(as_frame(split.train), num_cpus=1, num_gpus=0)
        spent = cpu_seconds() - started
        predicted = predictor.predict(as_frame(split.test).drop(columns=TARGET))
        return {
            "accuracy": float((predicted.to_numpy(dtype=str) == split.test.labels).mean()),
            "cpu_seconds": spent,
            "models": predictor.model_names(),
            "failed_models": len(predictor.model_failures()),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("sets", nargs="+")
    arguments = parser.parse_args()
    # The first fit imports each model's library, which is no part of training time.
    run(halves(load(arguments.data, "uci/soybean_small"))[0])
    for name in arguments.sets:
        for half, split in enumerate(halves(load(arguments.data, f"uci/{name}"))):
            cached(arguments.results / f"{name}.{half}.json", partial(run, split))


if __name__ == "__main__":
    main()
