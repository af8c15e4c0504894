"""The verdict of `train --votes` with no labels, 50 and 2,000, against the majority and crowd-kit."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.data import TARGET
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.juries.data import CROWDS, MODELS, load_jury
from benchmarks.reporting import parser_for, percent, print_table
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

FEW, MANY = 50, 2000
DRAWS = {FEW: 10, MANY: 3}
SMALL_JURIES, SMALL_DRAWS = (3, 5, 9), 20


def trained(votes: pd.DataFrame, labels: pd.Series | None = None) -> Model:
    """`labels` are those of some of the rows."""
    frame = votes if labels is None else votes.assign(**{TARGET: labels}).fillna("")
    dataset = prepare(_as_read(frame), target=None if labels is None else TARGET, votes=list(votes))
    return Model(fit(dataset, Options(panel="none")).bundle)


def accuracy(model: Model, votes: pd.DataFrame, truth: pd.Series) -> float:
    labels = np.array(model.classes)[model.decide(model.encoder.encode_table(_as_read(votes))).label]
    return float((labels == truth).mean())


def majority(votes: pd.DataFrame, truth: pd.Series) -> float:
    """With each tie shared among its labels."""
    classes = np.unique(truth)
    counts = np.column_stack([(votes == label).sum(axis=1) for label in classes])
    tied = counts == counts.max(axis=1, keepdims=True)
    return float((tied[truth.to_numpy()[:, None] == classes] / tied.sum(axis=1)).mean())


def best_voter(votes: pd.DataFrame, truth: pd.Series) -> float:
    """Picked with hindsight, on these very rows."""
    return float(votes.eq(truth, axis=0).mean().max())


def without_labels(votes: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    verdict = accuracy(trained(votes), votes, truth)
    return {"majority": majority(votes, truth), "best_voter": best_voter(votes, truth), "verdict": verdict}


def with_labels(votes: pd.DataFrame, truth: pd.Series, count: int, seed: int) -> dict[str, Any]:
    """Every method is tested on the rows whose labels were not given."""
    known = truth.sample(count, random_state=seed)
    test = votes.drop(known.index), truth.drop(known.index)
    both = trained(votes, known)
    smallest = both.manifest.jury.smallest
    return {
        "majority": majority(*test),
        "best_voter": best_voter(*test),
        "votes_alone": accuracy(trained(votes), *test),
        "labels_alone": accuracy(trained(votes.loc[known.index], known), *test),
        "both": accuracy(both, *test),
        "seats": len(smallest.voters) if smallest else votes.shape[1],
        "smallest": accuracy(trained(votes[smallest.voters], known) if smallest else both, *test),
    }


def crowd_kit(votes: pd.DataFrame, truth: pd.Series, folder: Path, environments: Path) -> dict[str, float]:
    folder.mkdir(parents=True, exist_ok=True)
    long = votes.rename_axis(index="task", columns="worker").stack().rename("label")
    long[long != ""].to_csv(folder / "votes.csv")
    run_peer("crowdkit", environments, folder / "votes.csv", folder / "labels.csv")
    found = pd.read_csv(folder / "labels.csv", dtype=str).astype({"task": int}).set_index("task")
    return found.reindex(truth.index).eq(truth, axis=0).mean().to_dict()


def million_votes(folder: Path) -> dict[str, float]:
    """`truthserum aggregate` on 100,000 items, each with ten votes from among 1,000 voters."""
    random, folder = np.random.default_rng(0), folder.absolute()
    item = np.arange(1_000_000) // 10
    voter = (random.integers(1000, size=100_000)[item] + np.arange(1_000_000) % 10 * 97) % 1000
    right = random.random(len(item)) < random.uniform(0.2, 0.9, 1000)[voter]
    vote = np.where(right, item % 5, random.integers(5, size=len(item)))
    pd.DataFrame({"item": item, "voter": voter, "vote": vote}).to_csv(folder / "million.csv", index=False)
    started = time.perf_counter()
    command = [sys.executable, "-m", "truthserum", "aggregate", folder / "million.csv"]
    subprocess.run(command, check=True, capture_output=True)
    return {"seconds": time.perf_counter() - started}


def _as_read(frame: pd.DataFrame) -> Table:
    return Table.from_columns({name: column.tolist() for name, column in frame.items()})


def _means(runs: list[dict[str, Any]], *keys: str) -> list[str]:
    return [percent(np.mean([run[key] for run in runs])) for key in keys]


def main() -> None:
    parser = parser_for("juries.verdicts", __doc__)
    add_environments_option(parser)
    arguments = parser.parse_args()
    results, names = arguments.results, arguments.sets or [*MODELS, *CROWDS]
    juries = {name: load_jury(arguments.data, name) for name in names}

    rows = []
    for name, jury in juries.items():
        found = cached(results / "none" / f"{name}.json", partial(without_labels, *jury))
        peer = partial(crowd_kit, *jury, results / "crowdkit" / name, arguments.environments)
        found |= cached(results / "crowdkit" / f"{name}.json", peer)
        rows.append(
            [name, *jury[0].shape, *_means([found], "majority", "dawid_skene", "one_coin", "verdict")]
        )
    print_table(
        "No labels", ["Jury", "Items", "Voters", "Majority", "Dawid-Skene", "One coin", "Verdict"], rows
    )

    def runs(name: str, count: int) -> list[dict[str, Any]]:
        return [
            cached(
                results / str(count) / f"{name}.{seed}.json", partial(with_labels, *juries[name], count, seed)
            )
            for seed in range(DRAWS[count])
        ]

    rows = [[name, *_means(runs(name, FEW), "votes_alone", "labels_alone", "both")] for name in names]
    print_table(f"{FEW} labels", ["Jury", "Votes alone", "Labelled rows alone", "Both"], rows)
    rows = [
        [
            name,
            *_means(found := runs(name, MANY), "majority", "best_voter", "both", "smallest"),
            ", ".join(str(run["seats"]) for run in found),
        ]
        for name in names
        if name in MODELS
    ]
    print_table(
        f"{MANY} labels", ["Jury", "Majority", "Best voter", "Verdict", "Smallest jury", "Its voters"], rows
    )

    if "mmlu_pro" in juries:
        print_table(
            "Random juries from mmlu_pro",
            ["Voters", "Majority", "Best voter", "No labels", f"{FEW} labels"],
            [_small_juries(*juries["mmlu_pro"], size, results) for size in SMALL_JURIES],
        )
    seconds = cached(results / "million.json", partial(million_votes, results))["seconds"]
    print(f"A million votes took {seconds:.0f} seconds.")


def _small_juries(votes: pd.DataFrame, truth: pd.Series, size: int, results: Path) -> list[object]:
    def run(seed: int) -> dict[str, Any]:
        return with_labels(votes.sample(size, axis=1, random_state=seed), truth, FEW, seed)

    runs = [
        cached(results / "small" / f"{size}.{seed}.json", partial(run, seed)) for seed in range(SMALL_DRAWS)
    ]
    return [size, *_means(runs, "majority", "best_voter", "votes_alone", "both")]


if __name__ == "__main__":
    main()
