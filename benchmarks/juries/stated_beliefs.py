"""The majority against the surprisingly popular rule, on seven studies in which people stated their beliefs.

The studies are those of Prelec, Seung and McCoy, "A solution to the single-question crowd wisdom problem".
A tie counts as half right.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.reporting import print_table
from truthserum.aggregation.columns import VoteColumns
from truthserum.aggregation.running import aggregate_tables
from truthserum.rules.proposal import ROUNDING
from truthserum.tables import read_table

STUDIES = {
    "study1a": ("state", "State capitals, first study"),
    "study1b": ("state", "State capitals, second study"),
    "study1c": ("state", "State capitals, third study"),
    "study2": ("qname", "Trivia"),
    "study3": ("image", "Skin lesions, by dermatologists"),
    "study4a": ("title", "Prices of art, by laypeople"),
    "study4b": ("title", "Prices of art, by professionals"),
}


def scores(path: Path, item: str) -> list[float]:
    """How many questions there are, and how many the majority and the rule get right."""
    # `meta` is the share expected to answer 1, whichever way the voter went.
    columns = VoteColumns(item=item, voter="subject", vote="own", expected={"1": "meta"}, truth="actual")
    result = aggregate_tables([read_table(path, expected=[item])], columns)
    posterior = result.aggregation.gather(lambda decisions: decisions.evidence.count.posterior)
    prior = result.aggregation.gather(lambda decisions: decisions.evidence.beliefs.prior)
    truth = result.file.truth
    return [len(truth), _right(posterior, truth), _right(posterior - prior, truth)]


def _right(scores: np.ndarray, truth: np.ndarray) -> float:
    best = scores >= scores.max(axis=1, keepdims=True) - ROUNDING
    return float((best[np.arange(len(truth)), truth] / best.sum(axis=1)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.juries.stated_beliefs", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    folder = parser.parse_args().data / "panels"
    found = {title: scores(folder / f"{name}.csv", item) for name, (item, title) in STUDIES.items()}
    questions, majority, popular = found["All"] = np.sum(list(found.values()), axis=0).tolist()
    rows = [[title, *(f"{count:g}" for count in counts)] for title, counts in found.items()]
    print_table("Stated beliefs", ["Study", "Questions", "Majority", "Surprisingly popular"], rows)
    print(f"Errors fall by {(popular - majority) / (questions - majority):.1%}.")


if __name__ == "__main__":
    main()
