import csv
import io
import json

import numpy as np
import pytest

from tests.juries import JURY, SPLIT, by_difficulty, judged, noisy, train, with_a_bloc
from tests.support import run, write_csv
from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.votes import Votes
from truthserum.decisions.explanation import explain
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit


@pytest.mark.slow
def test_the_verdict_learns_whom_to_trust(tmp_path):
    model = train(tmp_path, judged(300), "--target", "truth", "--panel", "none")
    (decision,), (evidence,) = model.answer(model.encoder.encode_rows([{"length": 50, **SPLIT}]))
    assert (decision.majority.label, decision.label, decision.warnings) == ("pass", "stop", ())
    assert evidence.votes == list(SPLIT.values())
    assert (evidence.findings["beliefs"][3], evidence.contributions[3]) == (None, 0)

    data = write_csv(tmp_path / "new.csv", judged(300, seed=1))
    rules = json.loads(run("evaluate", data, "--model", "jury", "--models", tmp_path, "--json").stdout)[
        "rules"
    ]
    assert rules["verdict"]["accuracy"]["value"] > rules["majority"]["accuracy"]["value"] + 0.05


@pytest.mark.slow
def test_a_row_referred_for_its_absent_voters_is_called_unsure(tmp_path):
    model = train(tmp_path, judged(300), "--target", "truth", "--ignore", "length", "--max-error", "0.2")
    lone = [{voter: "pass"} for voter in JURY]
    limit = model.manifest.referral.smallest_confidence
    answers = zip(*model.answer(model.encoder.encode_rows(lone)), strict=True)
    summaries = [
        explain(*pair).summary for pair in answers if pair[0].referred and pair[0].confidence > limit
    ]
    assert summaries
    assert all("not sure enough" in summary for summary in summaries)


@pytest.mark.slow
def test_outside_voters_sit_beside_a_fitted_panel():
    dataset = prepare(Table.from_rows(judged(60)), target="truth", votes=list(JURY))
    voters = fit(dataset, Options(panel="ucm")).bundle.manifest.voters
    assert [voter.kind for voter in voters] == ["fitted"] * 6 + ["outside"] * 4


def test_with_no_labels_the_verdict_is_learned_from_the_votes_and_copies_count_once(tmp_path):
    truth, votes = with_a_bloc(1200, 3)
    names = [*(f"copy-{n}" for n in range(5)), *(f"own-{n}" for n in range(4))]
    data = write_csv(tmp_path / "votes.csv", [dict(zip(names, row, strict=True)) for row in votes.tolist()])
    trained = run("train", data, "--votes", "copy-*,own-?", "--name", "jury", "--models", tmp_path)
    assert "50 random rows, checked" in trained.stderr
    assert "Near copies, which share their weight: 'copy-0'" in trained.stdout
    output = run("predict", data, "--model", "jury", "--models", tmp_path).stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    right = {by: np.mean([int(row[by]) for row in rows] == truth) for by in ("label", "majority")}
    assert right["label"] > right["majority"] + 0.15
    assert all(row["label"] == row["verdict"] and row["majority"] == row["ucm_proposed"] for row in rows)

    model = Model.load(tmp_path / "jury" / "1")
    decisions, evidence = model.answer(
        model.encoder.encode_rows(list(csv.DictReader(data.read_text().splitlines())))
    )
    assert {(decision.confidence, decision.verdict.probabilities) for decision in decisions} == {(None, None)}
    assert explain(decisions[0], evidence[0]).probabilities is None
    of_file = decide_votes(Votes.from_matrix(votes, 3)).gather(lambda own: own.support)
    assert [decision.support for decision in decisions] == pytest.approx(of_file)
    assert "Estimated accuracy" in (tmp_path / "jury" / "1" / "report.html").read_text()


def jury_of(votes, truth, labelled):
    labels = np.where(np.arange(len(truth)) < labelled, truth, np.nan)
    table = Table.from_matrix(np.column_stack([votes, labels]))
    return fit(prepare(table, target=table.names[-1], votes=table.names[:-1]), Options(panel="none")).bundle


def test_a_few_labels_and_many_votes_go_into_one_fit():
    truth, votes = with_a_bloc(3000, 4)

    def accuracy(rows):
        model = Model(jury_of(votes[:rows], truth[:rows], 12))
        return (
            model.decide(model.encoder.encode_table(Table.from_matrix(votes[1500:]))).label == truth[1500:]
        ).mean()

    assert accuracy(1500) > max(accuracy(12) + 0.01, 0.88)


@pytest.mark.slow
def test_the_figures_name_copies_and_the_best_voter():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=1500)
    good = [noisy(truth, 0.8, 4, random) for _ in range(3)]
    votes = np.column_stack([good[0], good[0], *good, *(noisy(truth, 0.25, 4, random) for _ in range(3))])
    jury = jury_of(votes, truth, len(truth)).manifest.jury
    assert jury.copies == [["column_1", "column_2", "column_3"]]
    assert jury.jurors[0].accuracy == max((vote == truth).mean() for vote in good)


@pytest.mark.parametrize("target", [["--target", "truth"], []])
def test_a_column_of_probabilities_is_not_taken_for_votes(tmp_path, target):
    rows = [{"a": row["expert"], "p": n / 100, "truth": row["truth"]} for n, row in enumerate(judged(99))]
    flags = [*target, "--votes", "a,p", "--name", "x", "--models", tmp_path]
    assert "--scores" in run("train", write_csv(tmp_path / "t.csv", rows), *flags, succeeds=False).stderr


def test_a_pattern_never_takes_the_target_and_must_match(tmp_path):
    flags = ["--target", "truth", "--ignore", "length", "--name", "x", "--models", tmp_path]
    data = write_csv(tmp_path / "t.csv", judged(40))
    run("train", data, "--votes", "*", *flags)
    assert Model.load(tmp_path / "x" / "1").voters == list(JURY)
    assert "matches no column" in run("train", data, "--votes", "gpt-*", *flags, succeeds=False).stderr


@pytest.mark.slow
def test_a_crowd_of_rare_voters_counts_as_the_independent_voters_that_they_are():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=400)
    right = random.random((400, 40)) < 0.75
    votes = np.where(right, truth[:, None], 1 - truth[:, None]).astype(float)
    votes[random.random(votes.shape).argsort(axis=1) >= 5] = np.nan
    table = Table.from_matrix(np.column_stack([votes, truth]))
    dataset = prepare(table, target=table.names[-1], votes=table.names[:-1])
    bundle = fit(dataset, Options(panel="none")).bundle
    confidence = Model(bundle).decide(dataset.encoded).confidence
    # Of five such voters, a unanimous vote is right 243 times in 244.
    assert confidence[np.nanstd(votes, axis=1) == 0].mean() > 0.97


def stated(rows, name, values):
    return [row | {name: own} for row, own in zip(rows, values, strict=True)]


@pytest.mark.slow
def test_a_served_vote_is_weighed_by_its_stated_probability(tmp_path):
    truth, votes, chance = by_difficulty(400, [1.5, 0.5, 0.5])
    rows = [
        {"a": a, "b": b, "c": c, "truth": own}
        for (a, b, c), own in zip(votes.tolist(), truth.tolist(), strict=True)
    ]
    data = write_csv(tmp_path / "t.csv", stated(rows, "a:probability", chance[:, 0].round(4)))
    run("train", data, "--target", "truth", "--votes", "a,b,c", "--name", "x", "--models", tmp_path)
    model = Model.load(tmp_path / "x" / "1")
    asked = [{"a": 1, "a:probability": own} for own in (0.4, None, 0.99)]
    unsure, unstated, sure = model.decide(model.encoder.encode_rows(asked)).confidence
    assert unsure < 0.55 < unstated < 0.93 < sure


@pytest.mark.slow
def test_a_trained_jury_overturns_by_stated_beliefs_under_a_guard(tmp_path):
    random = np.random.default_rng(0)
    truth, tricky = random.integers(2, size=300), random.random(300) < 0.4
    right = random.random((300, 7)) < np.where(tricky, 0.35, 0.85)[:, None]
    # On a tricky question everyone expects most to give the wrong answer, and too many of them at that.
    agreement = np.where(right, *np.where(tricky, [[0.1], [0.9]], [[0.6], [0.4]])[:, :, None])
    votes = np.where(right, truth[:, None], 1 - truth[:, None])
    columns = {f"v{n}": votes[:, n] for n in range(7)} | {
        f"v{n}:agreement": agreement[:, n] for n in range(7)
    }
    table = Table.from_columns(columns | {"truth": truth})
    dataset = prepare(table, target="truth", votes=[f"v{n}" for n in range(7)])
    bundle = fit(dataset, Options(panel="none")).bundle
    scores = {rule: figures.accuracy.value for rule, figures in bundle.manifest.figures.rules.items()}
    assert min(scores["surprisingly_popular"], scores["verdict"]) > scores["majority"] + 0.15
    served = Model(bundle).decide(dataset.encoded)
    assert served.evidence.beliefs.agreement == pytest.approx(agreement)
    assert (served.rulings["surprisingly_popular"].label == truth).mean() > 0.9


@pytest.mark.parametrize("random", [0, 4])
def test_labels_nearly_all_of_one_class_are_set_aside(random, tmp_path):
    rows = judged(200)
    rows[random:] = [row if row["truth"] == "stop" else row | {"truth": None} for row in rows[random:]]
    manifest = train(tmp_path, rows, "--target", "truth", "--ignore", "length").manifest
    assert (manifest.figures, manifest.verdict.calibrated) == (None, False)
    assert "no random sample" in " ".join(manifest.notices)


@pytest.mark.slow
def test_no_panel_is_fitted_where_there_is_nothing_but_votes(tmp_path):
    model = train(tmp_path, judged(40), "--target", "truth", "--ignore", "length")
    assert model.voters == list(JURY)
    flags = ["--target", "truth", "--votes", ",".join(JURY), "--ignore", "length", "--panel", "ucm"]
    refused = run("train", tmp_path / "jury.csv", *flags, "--name", "x", "--models", tmp_path, succeeds=False)
    assert "--panel ucm" in refused.stderr
