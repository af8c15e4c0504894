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


def graded(items, strictness):
    """The true grades, from 0 to 3, and those of graders who each draw the lines this much higher."""
    random, lines = np.random.default_rng(0), np.array([0, 0.7, 1.4])
    quality = random.normal(size=items)
    seen = quality + 0.5 * random.normal(size=items)
    graders = [np.searchsorted(lines + own, seen + 0.6 * random.normal(size=items)) for own in strictness]
    return np.searchsorted(lines, quality), np.column_stack(graders)


def by_difficulty(items, skills, classes=4):
    """The truth, votes that err together on hard items, and each vote's own chance of being right."""
    random = np.random.default_rng(0)
    truth, lure = random.integers(classes, size=items), random.integers(1, classes, items)
    ease = random.normal(size=(items, 1)) + 0.7 * random.normal(size=(items, len(skills)))
    chance = 1 / (1 + np.exp(-1.5 * ease - skills))
    mistake = np.where(
        random.random(chance.shape) < 0.6, lure[:, None], random.integers(1, classes, chance.shape)
    )
    return truth, (truth[:, None] + mistake * (random.random(chance.shape) > chance)) % classes, chance
