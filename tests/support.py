"""Small made-up tables, and ways to train on them."""

import csv
from functools import partial

import numpy as np
from click.testing import CliRunner

from truthserum.bundles.repository import Repository
from truthserum.cli import main
from truthserum.rules.majority import tally
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
from truthserum_training.report import render


def count_of(votes, classes):
    """The tally of these votes, from voters whose probabilities say nothing."""
    votes = np.asarray(votes)
    return tally(votes, np.full((*votes.shape, classes), 1 / classes))


def credit_rows(count, seed=0):
    """Loan applications with numbers, a category, blanks and a noisy label, so that voters disagree."""
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        age, savings = int(random.integers(18, 75)), round(float(random.lognormal(7, 1)), 2)
        purpose = str(random.choice(["car", "home", "study"]))
        danger = (abs(age - 45) - 14) / 6 - (np.log(savings) - 7) + (purpose == "car") + random.normal()
        rows.append(
            {
                "age": age,
                "purpose": purpose,
                "savings": None if random.random() < 0.05 else savings,
                "risk": "bad" if danger > 0.6 else "good",
            }
        )
    return rows


def fit_rows(rows, *, target, unlabeled=None, **options):
    """The bundle that these rows, each a dict, train to."""
    dataset = prepare(
        Table.from_rows(rows), target=target, unlabeled=unlabeled and Table.from_rows(unlabeled)
    )
    return fit(dataset, Options(**options)).bundle


def publish(bundle, root, name, **options):
    """Add a bundle to the repository at `root`, and return its version."""
    return Repository(root).publish(name, bundle, partial(render, name, bundle.manifest), **options)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def run(*arguments, succeeds=True):
    """Run the `truthserum` command in this process. A traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result
