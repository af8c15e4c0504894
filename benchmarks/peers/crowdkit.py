"""Dawid-Skene and its one-coin form, on the votes alone. `benchmarks.juries.verdicts` starts this."""

import argparse
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene, OneCoinDawidSkene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("votes", type=Path, help="task, worker, label")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    votes = pd.read_csv(arguments.votes, dtype=str)
    found = {
        "dawid_skene": DawidSkene().fit_predict(votes),
        "one_coin": OneCoinDawidSkene().fit_predict(votes),
    }
    pd.DataFrame(found).to_csv(arguments.output, index_label="task")


if __name__ == "__main__":
    main()
