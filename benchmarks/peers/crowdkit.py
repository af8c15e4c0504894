"""Dawid-Skene, on every answer and the other folds' true labels. `benchmarks.juries.crowd` starts this."""

import argparse
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="question, worker, answer")
    parser.add_argument("folds", type=Path, help="question, truth, fold, known")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    answers = pd.read_csv(arguments.answers, dtype=str).set_axis(["task", "worker", "label"], axis=1)
    questions = pd.read_csv(arguments.folds, dtype={"question": str, "truth": str}, index_col="question")
    known = questions[questions.known]
    found = [
        DawidSkene().fit_predict(answers, known.truth[known.fold != fold]).loc[held_out.index]
        for fold, held_out in questions.groupby("fold")
    ]
    questions["with_labels"], questions["without"] = pd.concat(found), DawidSkene().fit_predict(answers)
    questions.to_csv(arguments.output)


if __name__ == "__main__":
    main()
