"""A jury's verdict with no labels, 50, and half, against the majority, a weighted vote and crowd-kit."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.cache import cached, cpu_seconds
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.juries.data import CROWDS, MODELS
from benchmarks.juries.splits import FEW, Answers, right
from benchmarks.reporting import parser_for, print_table
from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.jury.labels import verdict_of
from truthserum.aggregation.jury.minimising import log_loss
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import softmax

GRADED = ("relevance", "trec_dl")


def plain_vote(answers: Answers, known: np.ndarray) -> np.ndarray:
    """The scores of a logit with a bias, and a ridge-penalised weight of 0 or more for each voter."""
    votes, truth = answers.jury.votes, np.eye(answers.classes)[answers.truth[known]]
    taught, voters = votes.on(known), votes.voters

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, errors = log_loss(taught.totals(point[taught.voter]) + point[voters:], truth)
        return loss + point @ point / 2, point + np.append(
            taught.hits(errors).sum(axis=1), errors.sum(axis=0)
        )

    bounds = [(0, None)] * voters + [(None, None)] * answers.classes
    point = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return votes.totals(point[votes.voter]) + point[voters:]


def without_labels(answers: Answers) -> dict[str, float]:
    votes = answers.jury.votes
    return {
        "majority": right(votes.counts, answers.truth),
        "verdict": right(votes.scores(-answers.jury.leads), answers.truth),
    }


def with_labels(answers: Answers, count: int) -> dict[str, float]:
    """Means over the draws, on the items whose labels were not given."""
    runs = []
    for known, test in answers.splits(count):
        verdict, truth = verdict_of(answers.jury, answers.only(known)), answers.truth[test]
        is_best = (
            np.arange(answers.matrix.shape[1]) == (answers.truth == answers.matrix.T).sum(axis=1).argmax()
        )
        run = {"plain": right(plain_vote(answers, known)[test], truth)}
        for name, present in {"all": True, "alone": is_best, "missing": ~is_best}.items():
            matrix = np.where(present, answers.matrix[test], ABSTAIN)
            voted = (matrix != ABSTAIN).any(axis=1)
            scores = verdict.scores(matrix, answers.probability[test])[voted]
            run[name] = right(scores, truth[voted])
            run[f"{name}_confidence"] = softmax(scores).max(axis=1).mean()
        runs.append(run)
    return pd.DataFrame(runs).mean().to_dict()


def mean_errors(answers: Answers) -> dict[str, float]:
    """Of grades, whose classes are 0, 1, 2 and so on."""
    grades, truth, jury = np.arange(answers.classes), answers.truth, replace(answers.jury, grades=True)
    costs = np.abs(grades[:, None] - grades)
    median = np.nanmedian(np.where(answers.matrix == ABSTAIN, np.nan, answers.matrix), axis=1)
    alone = decide_votes(jury.votes, costs=costs, grades=True).gather(lambda decisions: decisions.label)
    taught = []
    for known, test in answers.splits(FEW):
        scores = verdict_of(jury, answers.only(known)).scores(answers.matrix[test], None)
        taught.append(np.abs((softmax(scores) @ costs).argmin(axis=1) - truth[test]).mean())
    return {
        "median": np.nanmean(np.abs(median - truth)),
        "none": np.abs(alone - truth).mean(),
        "few": np.mean(taught),
    }


def crowd_kit(answers: Answers, folder: Path, environments: Path) -> dict[str, float]:
    folder.mkdir(parents=True, exist_ok=True)
    votes = answers.jury.votes
    pd.DataFrame({"task": votes.item, "worker": votes.voter, "label": votes.vote}).to_csv(
        folder / "votes.csv", index=False
    )
    run_peer("crowdkit", environments, folder / "votes.csv", folder / "labels.csv")
    found = pd.read_csv(folder / "labels.csv", index_col="task").reindex(range(votes.items))
    return found.eq(answers.truth, axis=0).mean().to_dict()


def million_votes(folder: Path) -> dict[str, float]:
    """`truthserum aggregate` on 100,000 items, each with ten votes from among 1,000 voters, and 50 labels."""
    random, folder = np.random.default_rng(0), folder.absolute()
    item = np.arange(1_000_000) // 10
    voter = (random.integers(1000, size=100_000)[item] + np.arange(1_000_000) % 10 * 97) % 1000
    is_right = random.random(len(item)) < random.uniform(0.2, 0.9, 1000)[voter]
    vote = np.where(is_right, item % 5, random.integers(5, size=len(item)))
    truth = pd.Series(item % 5, dtype="Int64").where(item < FEW)
    table = pd.DataFrame({"item": item, "voter": voter, "vote": vote, "truth": truth})
    table.to_csv(folder / "million.csv", index=False)
    started = cpu_seconds()
    command = [sys.executable, "-m", "truthserum", "aggregate", folder / "million.csv"]
    subprocess.run(command, check=True, capture_output=True)
    return {"seconds": cpu_seconds() - started}


def _print(title: str, header: list[str], table: pd.DataFrame) -> None:
    """In percent, with the mean of the juries of language models."""
    table = pd.concat([table, table[table.index.isin(MODELS)].mean().to_frame("Mean of the models").T])
    print_table(
        title, ["Jury", *header], [[name, *map("{:.1%}".format, row)] for name, row in table.iterrows()]
    )


def main() -> None:
    parser = parser_for("juries.verdicts", __doc__)
    add_environments_option(parser)
    arguments = parser.parse_args()
    juries = {name: Answers.load(arguments.data, name) for name in arguments.sets or [*MODELS, *CROWDS]}

    def measured(
        part: str, work: Callable[[Answers], dict[str, float]], names: Iterable[str] = juries
    ) -> pd.DataFrame:
        found = {
            name: cached(arguments.results / part / f"{name}.json", partial(work, juries[name]))
            for name in names
        }
        return pd.DataFrame(found).T

    none = measured("none", without_labels)
    few = measured("few", lambda answers: with_labels(answers, FEW))
    half = measured("half", lambda answers: with_labels(answers, len(answers.truth) // 2))
    peer = measured(
        "crowdkit", lambda answers: crowd_kit(answers, arguments.results / "crowdkit", arguments.environments)
    )
    table = pd.concat([none.majority, peer.dawid_skene, peer.one_coin, none.verdict], axis=1)
    _print("No labels", ["Majority", "Dawid-Skene", "One coin", "Verdict"], table)
    table = pd.concat([part[["plain", "all", "all_confidence"]] for part in (few, half)], axis=1)
    _print(f"{FEW} labels, then half", ["Plain vote", "Verdict", "Confidence"] * 2, table)
    table = half.loc[half.index.isin(MODELS), ["alone", "alone_confidence", "missing", "missing_confidence"]]
    _print("The best voter, with half labelled", ["Alone", "Confidence", "Missing", "Confidence"], table)
    errors = measured("grades", mean_errors, [name for name in juries if name in GRADED])
    rows = [[name, *map("{:.3f}".format, row)] for name, row in errors.iterrows()]
    print_table("Mean error of grades", ["Jury", "Median vote", "No labels", f"{FEW} labels"], rows)
    seconds = cached(arguments.results / "million.json", partial(million_votes, arguments.results))["seconds"]
    print(f"A million votes took {seconds:.0f} seconds of one core.")


if __name__ == "__main__":
    main()
