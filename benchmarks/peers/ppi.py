"""The intervals of `ppi_py`, with its tuned weight. `benchmarks.juries.shares` starts this."""

import argparse
from pathlib import Path

import numpy as np
from ppi_py import ppi_mean_ci


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", type=Path, help="truth, and for each draw its predictions and checked items")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    draws, intervals = np.load(arguments.draws), []
    truth = draws["truth"]
    for predictions, checked in zip(draws["predictions"].astype(float), draws["checked"], strict=True):
        for label, own in enumerate(predictions.T):
            hits = (truth[checked] == label).astype(float)
            intervals.append(np.ravel(ppi_mean_ci(hits, own[checked], np.delete(own, checked), alpha=0.05)))
    np.save(arguments.output, np.clip(intervals, 0, 1))


if __name__ == "__main__":
    main()
