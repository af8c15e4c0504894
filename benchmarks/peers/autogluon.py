"""AutoGluon on one thread: its default preset with no time limit, or `best_quality` with one."""

import tempfile
from functools import partial
from typing import Any

import pandas as pd
from autogluon.tabular import TabularPredictor

from benchmarks.cache import cpu_seconds
from benchmarks.data import TARGET, Split, Table, halves, load
from benchmarks.runs import peer_parser, run_all, scores_of


def as_frame(table: Table) -> pd.DataFrame:
    return table.frame.astype(dict.fromkeys(table.categorical, "category"))


def run(split: Split, seconds: int | None = None) -> dict[str, Any]:
    preset = {} if seconds is None else {"presets": "best_quality", "time_limit": seconds}
    with tempfile.TemporaryDirectory() as folder:
        # Left to guess, it takes a small table with many classes for a regression.
        problem = "binary" if len(set(split.train.labels)) == 2 else "multiclass"
        started = cpu_seconds()
        predictor = TabularPredictor(TARGET, problem_type=problem, path=f"{folder}/model", verbosity=1)
        predictor.fit(as_frame(split.train), num_cpus=1, num_gpus=0, **preset)
        spent = cpu_seconds() - started
        test = as_frame(split.test).drop(columns=TARGET)
        probabilities = predictor.predict_proba(test)
        return {
            **scores_of(probabilities.to_numpy(), list(probabilities.columns), split.test.labels),
            # It may have tuned a threshold, so its own labels count.
            "accuracy": float((predictor.predict(test).to_numpy(dtype=str) == split.test.labels).mean()),
            "cpu_seconds": spent,
            "models": predictor.model_names(),
            "failed_models": len(predictor.model_failures()),
        }


def main() -> None:
    parser = peer_parser(__doc__)
    parser.add_argument("--best-quality", type=int, metavar="SECONDS", help="that preset, for this long")
    arguments = parser.parse_args()
    # The first fit imports each model's library, which is no part of training time.
    run(halves(load(arguments.data, "uci/soybean_small"))[0])
    limited = partial(run, seconds=arguments.best_quality)
    run_all(limited, arguments.data, arguments.results, arguments.sets, whole=arguments.whole)


if __name__ == "__main__":
    main()
