import csv
import io
import json

import numpy as np
import pytest

from tests.juries import JURY, SPLIT, judged, train
from tests.support import run, write_csv
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table
from truthserum_training.data.dataset import prepare
from truthserum_training.fitting.pipeline import fit
from truthserum_training.options import Options
from truthserum_training.panel.outside_voters import fit_vote_tables


def test_a_vote_table_by_eye():
    votes, labels = np.array([[0], [0], [0], [1], [ABSTAIN]]), np.array([0, 0, 1, 1, 0])
    # With the start of 1.5 right and 0.5 wrong, a vote for 0 has the likelihoods 3.5 / 4 and 1.5 / 4.
    assert fit_vote_tables(votes, labels, 2)[0] == pytest.approx(
        np.array([[0.7, 0.3], [1 / 6, 5 / 6], [0.5, 0.5]])
    )


def test_the_verdict_learns_whom_to_trust(tmp_path):
    model = train(tmp_path, judged(300), "--target", "truth", "--panel", "none")
    (decision,), (grounds,) = model.answer(model.encoder.encode_rows([{"length": 50, **SPLIT}]))
    assert (decision.majority.label, decision.label, decision.warnings) == ("pass", "stop", ())
    assert (grounds.votes, grounds.beliefs[3], grounds.account.voters[3]) == (list(SPLIT.values()), None, 0)

    data = write_csv(tmp_path / "new.csv", judged(300, seed=1))
    rules = json.loads(run("evaluate", data, "--model", "jury", "--models", tmp_path, "--json").stdout)[
        "rules"
    ]
    assert rules["verdict"]["accuracy"]["value"] > rules["majority"]["accuracy"]["value"] + 0.05


def test_outside_voters_sit_beside_a_fitted_panel():
    dataset = prepare(Table.from_rows(judged(60)), target="truth", votes=list(JURY))
    voters = fit(dataset, Options(panel="ucm")).bundle.manifest.voters
    assert [voter.kind for voter in voters] == ["fitted"] * 6 + ["outside"] * 4


def test_votes_alone_are_decided_by_majority_and_ucm_has_no_neighbours_to_go_by(tmp_path):
    model = train(tmp_path, [{voter: row[voter] for voter in JURY} for row in judged(100)])
    assert (model.manifest.policy, model.manifest.verdict) == ("majority", None)
    output = run("predict", tmp_path / "jury.csv", "--model", "jury", "--models", tmp_path).stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert all(row["label"] == row["majority"] == row["ucm_proposed"] for row in rows)
    assert all(row["surprisingly_popular"] == row["surprisingly_popular_proposed"] for row in rows)
    assert {row["verdict"] + row["dmts"] + row["confidence"] for row in rows} == {""}


def test_a_crowd_of_rare_voters_counts_as_the_independent_voters_that_they_are():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=400)
    right = random.random((400, 40)) < 0.75
    votes = np.where(right, truth[:, None], 1 - truth[:, None]).astype(float)
    votes[random.random(votes.shape).argsort(axis=1) >= 5] = np.nan
    table = Table.from_matrix(np.column_stack([votes, truth]))
    dataset = prepare(table, target=table.names[-1], votes=table.names[:-1])
    weights = fit(dataset, Options(panel="none")).bundle.manifest.verdict.as_arrays().voters[1]
    # Five votes to a row would start each at 0.2, which is too few rows to leave.
    assert weights.min() > 0.5
    assert np.ptp(weights) < 0.1


def test_no_panel_is_fitted_where_there_is_nothing_but_votes(tmp_path):
    model = train(tmp_path, judged(40), "--target", "truth", "--ignore", "length")
    assert model.voters == list(JURY)
    flags = ["--target", "truth", "--votes", ",".join(JURY), "--ignore", "length", "--panel", "ucm"]
    refused = run("train", tmp_path / "jury.csv", *flags, "--name", "x", "--models", tmp_path, succeeds=False)
    assert "--panel ucm" in refused.stderr
