"""CatBoost with its defaults, on one thread. The accuracy benchmarks start this."""

from typing import Any

import pandas as pd
from catboost import CatBoostClassifier

from benchmarks.cache import cpu_seconds
from benchmarks.data import TARGET, Split, Table
from benchmarks.runs import peer_parser, run_all, scores_of


def as_frame(table: Table) -> pd.DataFrame:
    """CatBoost refuses a missing category, so a blank is a level."""
    return table.frame.drop(columns=TARGET).fillna(dict.fromkeys(table.categorical, ""))


def run(split: Split) -> dict[str, Any]:
    model = CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False)
    started = cpu_seconds()
    model.fit(as_frame(split.train), split.train.labels, cat_features=split.train.categorical)
    spent = cpu_seconds() - started
    probabilities = model.predict_proba(as_frame(split.test), thread_count=1)
    return {**scores_of(probabilities, list(model.classes_), split.test.labels), "cpu_seconds": spent}


def main() -> None:
    arguments = peer_parser(__doc__).parse_args()
    run_all(run, arguments.data, arguments.results, arguments.sets, whole=arguments.whole)


if __name__ == "__main__":
    main()
