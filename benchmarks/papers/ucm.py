"""Section 4 of the UCM paper, which plans these experiments and prints no results.

UCM is as published: unguarded, with each fold's test rows as their own reference set.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.cache import cached
from benchmarks.data import Table, folds, load, sample
from benchmarks.ours import Prepared, prepared
from benchmarks.reporting import PAIRED_HEADER, paired, parser_for, percent, print_table
from truthserum.arrays import join_rows
from truthserum.inference.neighbours import nearest
from truthserum.rules import ucm
from truthserum.rules.majority import tally
from truthserum_training.panel.members import Size, members
from truthserum_training.panel.voters import fit_voter, quietly_on_one_thread
from truthserum_training.rules.ucm import NEIGHBOURS

FOLDS = 5
MOST_ROWS = 5_000
SIX = "nobody"
"""Panels are named by the voter that they leave out."""

METHODS = {"random": "Majority, ties at random", "majority": "Majority, ties by mean probability"}


def run(table: Table) -> dict[str, Any]:
    with quietly_on_one_thread():
        answers = join_rows([_answers(prepared(split)) for split in folds(sample(table, MOST_ROWS), FOLDS)])
    return {panel: _scores(**rows) for panel, rows in answers.items()}


def _answers(split: Prepared) -> dict[str, dict[str, np.ndarray]]:
    """One fitting serves the panel of six and every panel of five."""
    features, test, classes = split.dataset.encoded.features, split.test.features, len(split.classes)
    panel = members("ucm", Size(*features.shape, classes), seed=0)
    voters = [fit_voter(member, features, split.dataset.labels, classes=classes, seed=0) for member in panel]
    opinions = [voter.opinion(test) for voter in voters]
    votes = np.column_stack([opinion.votes for opinion in opinions])
    probabilities = np.stack(
        [voter.probabilities(said) for voter, said in zip(voters, opinions, strict=True)], axis=1
    )
    distances, positions = nearest(test, test, min(NEIGHBOURS, len(test) - 1), leave_out=True)
    names, lots = (
        np.array([member.name for member in panel]),
        np.random.default_rng(0).random((len(test), classes)),
    )
    # Folds may lack a class, so positions become names before they are joined. UNSEEN takes the last.
    spelt = np.array([*split.classes, ""])
    answers = {}
    for absent in [SIX, *names.tolist()]:
        count = tally(votes[:, names != absent], probabilities[:, names != absent])
        shares = ucm.neighbour_shares(distances, ucm.pseudo_labels(count)[positions], classes)
        answers[absent] = {
            "labels": spelt[split.test_labels],
            "random": spelt[(count.counts + lots).argmax(axis=1)],
            "majority": spelt[count.majority],
            "proposed": spelt[ucm.propose(count, shares).label],
            "knn": spelt[votes[:, names == "knn"][:, 0]],
            "meta": spelt[np.where(shares[:, :-1].any(axis=1), shares[:, :-1].argmax(axis=1), -1)],
            "tie": count.tie,
            "conflict": ucm.in_conflict(count),
            "three_to_two": (np.sort(count.counts, axis=1)[:, -2:] == [2, 3]).all(axis=1),
        }
    return answers


def _scores(*, labels, random, majority, proposed, knn, meta, tie, conflict, three_to_two) -> dict[str, Any]:
    scores = {}
    for name, given in {"random": random, "majority": majority, "ucm": proposed}.items():
        scores[f"{name} accuracy"] = (given == labels).mean()
        scores[f"{name} macro F1"] = f1_score(labels, given, average="macro")
        scores[f"{name} on ties"] = (given == labels)[tie].sum()
    overturned, knn_wrong = three_to_two & (proposed != majority), conflict & (knn != labels) & (meta != "")
    scores |= {
        "ties": tie.sum(),
        "3-2 rows": three_to_two.sum(),
        "overturned": overturned.sum(),
        "fixed": (overturned & (proposed == labels)).sum(),
        "broken": (overturned & (majority == labels)).sum(),
        "knn wrong": knn_wrong.sum(),
        "follows knn": (knn_wrong & (meta == knn)).sum(),
    }
    return {name: score.item() if isinstance(score, np.generic) else score for name, score in scores.items()}


def print_tables(found: list[dict[str, Any]]) -> None:
    panels = {absent: pd.DataFrame([result[absent] for result in found]) for absent in found[0]}
    six, without_knn = panels.pop(SIX), panels.pop("knn")
    tied = six[six["ties"] > 0]
    measures = {
        "Accuracy": lambda method: six[f"{method} accuracy"],
        "Macro F1": lambda method: six[f"{method} macro F1"],
        f"Accuracy on ties ({six['ties'].sum():,} rows)": lambda method: (
            tied[f"{method} on ties"] / tied["ties"]
        ),
    }
    print_table(
        f"Six voters, {len(six)} sets",
        ["Measure", "Baseline", "Its score", "UCM", *PAIRED_HEADER],
        [
            [
                title,
                baseline,
                percent(of(method).mean()),
                percent(of("ucm").mean()),
                *paired(of("ucm"), of(method)),
            ]
            for title, of in measures.items()
            for method, baseline in METHODS.items()
        ],
    )
    rows = []
    for title, five in {"With KNN": sum(panels.values()) / len(panels), "Without KNN": without_knn}.items():
        total = five.sum()
        rows.append(
            [
                title,
                percent(five["random accuracy"].mean()),
                *paired(five["ucm accuracy"], five["random accuracy"]),
                " / ".join(f"{total[key]:,.0f}" for key in ("3-2 rows", "overturned", "fixed", "broken")),
                percent(total["follows knn"] / max(total["knn wrong"], 1)),
            ]
        )
    header = [
        "Panel",
        "Majority",
        *PAIRED_HEADER,
        "3-2 rows / overturned / fixed / broken",
        "Repeats KNN's error",
    ]
    print_table("Five voters", header, rows)


def main() -> None:
    arguments = parser_for("papers.ucm", __doc__).parse_args()
    sets = arguments.sets or pd.read_csv(arguments.data / "kuncheva73.csv")["name"]
    tables = ((name, load(arguments.data, f"uci/{name}")) for name in sets)
    print_tables([cached(arguments.results / f"{name}.json", partial(run, table)) for name, table in tables])


if __name__ == "__main__":
    main()
