"""Crowd workers as outside voters: the verdict against the majority and crowd-kit's Dawid-Skene.

Five-fold cross-validation over the questions. Both methods see every answer and the same true labels.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.environments import add_environments_option, run_peer
from benchmarks.ours import positions_of
from benchmarks.reporting import parser_for, percent, print_table
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.data.dataset import prepare
from truthserum_training.fitting.pipeline import fit
from truthserum_training.options import Options

SETS = ("duck", "dog", "product")
_FOLDS = 5
_HEADER = ["Majority", "Verdict", "Dawid-Skene, same labels", "Dawid-Skene, no labels"]


def in_folds(truth: Path, labelled: float, seed: int) -> pd.DataFrame:
    """Each question's true label, its fold, and whether the other folds may know that label."""
    questions = pd.read_csv(truth, dtype=str, index_col="question")
    folds = np.empty(len(questions), dtype=int)
    splits = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(questions, questions.truth)
    for fold, (_, held_out) in enumerate(splits):
        folds[held_out] = fold
    known = np.random.default_rng(seed).permutation(len(questions)) < labelled * len(questions)
    return questions.assign(fold=folds, known=known)


def ours(answers: Path, questions: pd.DataFrame, seed: int) -> list[float]:
    """The accuracy of the plain majority, with each tie shared among its labels, and of the verdict."""
    votes = pd.read_csv(answers, dtype=str).pivot(index="question", columns="worker", values="answer")
    votes = votes.loc[questions.index].add_prefix("worker_").fillna("")
    majority = verdict = 0.0
    for fold in range(_FOLDS):
        held_out = questions.fold == fold
        training = votes.assign(truth=questions.truth.where(questions.known & ~held_out, ""))
        dataset = prepare(_as_read(training), target="truth", votes=list(votes))
        model = Model(fit(dataset, Options(panel="none", seed=seed)).bundle)
        test = _as_read(votes.assign(truth=questions.truth)[held_out])
        decisions = model.decide(model.encoder.encode_table(test))
        truth = positions_of(test.column("truth"), dataset.schema.classes)
        counts = decisions.evidence.count.counts
        tied = counts == counts.max(axis=1, keepdims=True)
        majority += (tied[np.arange(len(truth)), truth] / tied.sum(axis=1)).sum()
        verdict += (decisions.label == truth).sum()
    return [majority / len(questions), verdict / len(questions)]


def dawid_skene(answers: Path, questions: pd.DataFrame, folder: Path, environments: Path) -> list[float]:
    folds, output = folder / "folds.csv", folder / "dawid_skene.csv"
    if not output.exists():
        folder.mkdir(parents=True, exist_ok=True)
        questions.to_csv(folds)
        run_peer("crowdkit", environments, answers, folds, output)
    found = pd.read_csv(output, dtype=str)
    return [(found[column] == found.truth).mean() for column in ("with_labels", "without")]


def _as_read(frame: pd.DataFrame) -> Table:
    return Table.from_columns({name: column.tolist() for name, column in frame.items()})


def main() -> None:
    parser = parser_for("juries.crowd", __doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many times to cross-validate")
    parser.add_argument("--labelled", type=float, default=1.0, help="the share of true labels to learn from")
    add_environments_option(parser)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.sets or SETS:
        answers, truth = (arguments.data / "crowd" / f"{name}.{part}.csv" for part in ("answer", "truth"))
        found = []
        for seed in range(arguments.seeds):
            questions = in_folds(truth, arguments.labelled, seed)
            folder = arguments.results / f"{name}-{arguments.labelled:g}-{seed}"
            theirs = dawid_skene(answers, questions, folder, arguments.environments)
            found.append([*ours(answers, questions, seed), *theirs])
        rows.append([name, len(questions), *map(percent, np.mean(found, axis=0))])
    print_table("Crowds", ["Data", "Questions", *_HEADER], rows)


if __name__ == "__main__":
    main()
