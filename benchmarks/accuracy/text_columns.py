"""Accuracy on tables whose one column is free text: train on a stratified half, test on the other."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.ours import positions_of
from benchmarks.reporting import percent, print_table
from truthserum.inference.model import Model
from truthserum.tables import Table, read_table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

SETS = {
    "movie_review": ("paper/movie_review.csv.gz", "label"),
    "spam": ("wild/spam.csv", "v1"),
}


def accuracies(table: Table, target: str, seed: int) -> list[float]:
    """Of the verdict, the majority and the text column's head alone."""
    rows = np.arange(len(table))
    train, test = train_test_split(
        rows, test_size=0.5, stratify=table.column(target).tolist(), random_state=seed
    )
    model = Model(fit(prepare(table.take(train), target=target), Options(seed=seed)).bundle)
    truth = positions_of(table.take(test).column(target), model.manifest.table_schema.classes)
    decisions = model.decide(model.encoder.encode_table(table.take(test)))
    head = [voter.kind for voter in model.manifest.voters].index("column")
    count = decisions.evidence.count
    return [
        float(np.mean(labels == truth)) for labels in (decisions.label, count.majority, count.votes[:, head])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.text_columns", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--seeds", type=int, default=3, help="how many splits to make")
    arguments = parser.parse_args()
    rows = []
    for name, (file, target) in SETS.items():
        table = read_table(arguments.data / file, expected=[target])
        found = np.array([accuracies(table, target, seed) for seed in range(arguments.seeds)])
        spread = f"{percent(found[:, 0].min())} to {percent(found[:, 0].max())}"
        verdict, majority, head = map(percent, found.mean(axis=0))
        rows.append([name, len(table), verdict, spread, majority, head])
    print_table("Text columns", ["Data", "Rows", "Verdict", "Its range", "Majority", "Head alone"], rows)


if __name__ == "__main__":
    main()
