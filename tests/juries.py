"""A made-up jury, and a way to train on it."""

import numpy as np

from tests.support import run, write_csv
from truthserum.inference.model import Model

LABELS = ["hold", "pass", "stop"]
JURY = {"expert": 0.95, "guesser": 0.2, "novice": 0.3, "trainee": 0.3}
SPLIT = {"expert": "stop", "guesser": "pass", "novice": "pass", "trainee": None}


def judged(count, seed=0):
    """Each voter knows the answer in its own share of the rows, else guesses, and abstains at times."""
    random = np.random.default_rng(seed)
    rows = []
    for truth in random.choice(LABELS, count).tolist():
        votes = {
            voter: truth if random.random() < skill else str(random.choice(LABELS))
            for voter, skill in JURY.items()
        }
        cast = {voter: vote if random.random() > 0.1 else None for voter, vote in votes.items()}
        rows.append({"length": round(random.normal(50, 10), 1), **cast, "truth": truth})
    return rows


def train(folder, rows, *flags):
    data = write_csv(folder / "jury.csv", rows)
    run("train", data, "--votes", ",".join(JURY), "--name", "jury", "--models", folder, *flags)
    return Model.load(folder / "jury" / "1")


def noisy(truth, accuracy, classes, random):
    """Votes that are right in this share of the rows, and else any other class."""
    wrong = (truth + random.integers(1, classes, len(truth))) % classes
    return np.where(random.random(len(truth)) < accuracy, truth, wrong)


def with_a_bloc(items, classes, seed=0):
    """The truth, and the votes of five near copies of a poor voter and then four better voters."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=items)
    poor = noisy(truth, 0.6, classes, random)
    bloc = [noisy(poor, 0.97, classes, random) for _ in range(5)]
    return truth, np.column_stack([*bloc, *(noisy(truth, 0.78, classes, random) for _ in range(4))])
