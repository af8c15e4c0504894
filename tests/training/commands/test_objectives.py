"""The flags of `train` that say what is decided and how it is measured."""

import numpy as np
import pytest

import truthserum
from tests.support import run, write_csv
from truthserum.bundles.files import read_manifest


def buyers(count, seed=0):
    """One in eight buys, and `x` tells them from the rest only in part."""
    random = np.random.default_rng(seed)
    buys = np.arange(count) % 8 == 0
    return [
        {"x": random.normal(1.2 * yes), "z": random.normal(), "y": "yes" if yes else "no"} for yes in buys
    ]


@pytest.fixture
def train(tmp_path):
    def trained(rows, *flags, succeeds=True):
        options = ["--target", "y", "--name", "m", "--models", tmp_path, "--panel", "ucm"]
        return run("train", write_csv(tmp_path / "data.csv", rows), *options, *flags, succeeds=succeeds)

    return trained


def recall(models):
    fresh = [row for row in buyers(1600, seed=1) if row["y"] == "yes"]
    return np.mean([answer["label"] == "yes" for answer in truthserum.load("m", models).predict(fresh)])


@pytest.mark.slow
def test_a_rare_class_is_missed_with_a_hint_and_found_under_either_objective(train, tmp_path):
    assert "--objective balanced" in train(buyers(400)).stdout
    assert recall(tmp_path) < 0.35
    for flags, title in [
        (["--objective", "balanced"], "balanced accuracy"),
        (["--cost", "yes:no=7"], "cost"),
    ]:
        printed = train(buyers(400), *flags).stdout
        assert title in printed.strip().splitlines()[0]
        assert "--objective" not in printed
        assert recall(tmp_path) > 0.6


@pytest.mark.parametrize(
    ("cost", "cause"),
    [("maybe:no=2", "'maybe'"), ("yes:no=-1", "negative"), ("yes=2", "TRUE:DECIDED=AMOUNT")],
)
def test_a_cost_that_makes_no_sense_is_refused_before_fitting(train, cost, cause):
    stderr = train(buyers(40), "--cost", cost, succeeds=False).stderr
    assert cause in stderr
    assert "Fitting" not in stderr


@pytest.mark.slow
def test_an_error_that_cannot_be_promised_is_refused_with_the_lowest_that_can(train, tmp_path):
    lowest = train(buyers(200), "--max-error", 0.001, succeeds=False).stderr.split()[-1].rstrip(".")
    assert "referred" in train(buyers(200), "--max-error", lowest).stdout
    assert read_manifest(tmp_path / "m" / "1").referral.max_error == float(lowest)


@pytest.mark.slow
def test_a_patients_visits_are_held_out_together(train, tmp_path):
    random = np.random.default_rng(0)
    patients = [(f"P-{number:04}", random.normal(size=4), random.choice(["a", "b"])) for number in range(80)]
    rows = [
        {"patient_id": id, **dict(zip("klmn", own + random.normal(0, 0.01, 4), strict=True)), "y": label}
        for id, own, label in patients * 3
    ]
    assert "240 rows in 80 groups" in train(rows).stdout
    train(rows, "--group", "none")
    together, apart = (read_manifest(tmp_path / "m" / version).figures.served.accuracy for version in "12")
    assert apart.value > 0.8
    assert together.high < apart.value


@pytest.mark.slow
def test_a_rule_that_changes_over_time_is_measured_on_later_rows(train, tmp_path):
    x = np.random.default_rng(0).normal(size=300)
    rows = [{"row": row, "x": x[row], "y": "ab"[int((x[row] > 0) != (row >= 240))]} for row in range(300)]
    train(rows, "--ignore", "row")
    assert "seems to change after the earliest 24" in train(rows, "--time", "row").stderr
    mixed, later = (read_manifest(tmp_path / "m" / version).figures.served.accuracy for version in "12")
    assert later.high < mixed.value
