import json

import numpy as np
import pandas as pd
import pytest

import truthserum
from tests.support import run

RANDOM = np.random.default_rng(0)
WEEK = np.arange(600) % 2
TRUTH = (RANDOM.random(600) < np.where(WEEK, 0.6, 0.3)).astype(int)
# Lenient judges: on a third of the items that should fail, they are all inclined to pass.
SEEN = TRUTH | (RANDOM.random(600) < 0.3)
VOTES = pd.DataFrame({f"judge{n}": SEEN ^ (RANDOM.random(600) < 0.1) for n in range(3)})
VOTES = VOTES.assign(id=[f"q{n}" for n in range(600)], week=WEEK)


def figures(rows, **keywords):
    key = pd.DataFrame({"id": VOTES["id"][rows], "truth": TRUTH[rows]})
    return truthserum.aggregate(VOTES, key, item="id", votes="judge*", **keywords).attrs


def covers(estimate, value):
    return estimate["low"] <= value <= estimate["high"]


def test_picked_items_filled_in_give_true_shares_by_group(tmp_path):
    votes, picked, output = (tmp_path / name for name in ("votes.csv", "picked.csv", "output.csv"))
    VOTES.to_csv(votes, index=False)
    flags = ["--item", "id", "--votes", "judge*", "--by", "week", "--objective", "distance"]
    before = json.loads(run("aggregate", votes, *flags, "--pick", "150", "--output", picked, "--json").stdout)
    assert (before["shares"], before["accuracy"], before["reason"]) == (
        None,
        None,
        "No item has a true label.",
    )
    table = pd.read_csv(picked)
    assert table["check"].sum() == 150
    table.assign(truth=np.where(table["check"], TRUTH, np.nan)).to_csv(picked, index=False)

    after = json.loads(run("aggregate", votes, picked, *flags, "--output", output, "--json").stdout)
    assert covers(after["shares"]["1"], TRUTH.mean())
    assert not covers(after["shares"]["1"], table["majority"].mean())
    assert after["mean_grade"] == pytest.approx(after["shares"]["1"])
    assert all(
        covers(after["groups"][str(week)]["shares"]["1"], TRUTH[week == WEEK].mean()) for week in (0, 1)
    )
    (change,) = after["differences"]
    assert (change["group"], change["other"], change["shares"]["1"]["low"] > 0) == ("1", "0", True)
    assert covers(change["mean_grade"], TRUTH[WEEK == 1].mean() - TRUTH[WEEK == 0].mean())

    said = run("aggregate", votes, picked, *flags, "--pick", "20", "--output", output).stdout
    assert f"'1': {after['shares']['1']['value']:.1%} (" in said
    assert "Difference, '1' less '0':" in said
    assert not (pd.read_csv(output)["check"] & table["check"]).any()


def test_labels_that_are_no_random_sample_give_no_figures():
    found = figures(np.flatnonzero(TRUTH == 1)[:50])
    assert (found["shares"], found["accuracy"]) == (None, None)
    assert "no random sample" in found["reason"]


def test_picked_items_give_shares_beside_labels_that_were_chosen():
    key = VOTES[["id"]].assign(truth=np.where((TRUTH == 0) & (np.arange(600) < 400), 0, np.nan))
    table = truthserum.aggregate(VOTES, key, item="id", votes="judge*", pick=80)
    table.loc[table["check"], "truth"] = TRUTH[table["check"]].astype(str)
    found = truthserum.aggregate(VOTES, table, item="id", votes="judge*").attrs
    assert covers(found["shares"]["1"], TRUTH.mean())


def test_an_earlier_output_gives_only_its_truth_whatever_the_columns_are_called():
    votes = VOTES[:50].drop(columns=["id", "week"]).assign(label=[1] + [None] * 49)
    table = truthserum.aggregate(votes, votes="*", truth="label", pick=5)
    table.loc[table["check"], "truth"] = "0"
    for key in (table, table[["item", "truth", "check"]].rename(columns={"truth": "label"})):
        assert truthserum.aggregate(votes, key, votes="*", truth="label").attrs["labelled"] == 6


def test_labels_from_one_group_speak_only_for_that_group():
    found = figures(np.flatnonzero(WEEK == 0)[:60], by="week")
    assert (found["shares"], found["groups"]["1"]["shares"], found["differences"]) == (None, None, [])
    assert covers(found["groups"]["0"]["shares"]["1"], TRUTH[WEEK == 0].mean())


def test_a_frame_gives_the_table_that_the_command_writes(tmp_path):
    votes = VOTES[:40].astype({"judge0": float}).replace({"judge0": {0: np.nan}, "judge1": {0: -1}})
    votes.to_parquet(tmp_path / "votes.parquet")
    flags = ["--item", "id", "--votes", "judge*", "--missing", "-1", "--output", tmp_path / "labels.parquet"]
    run("aggregate", tmp_path / "votes.parquet", *flags)
    table = truthserum.aggregate(votes, item="id", votes=["judge*"], missing=[-1])
    assert table.drop(columns="confidence").equals(pd.read_parquet(flags[-1]).drop(columns="confidence"))
    by_row = truthserum.aggregate(votes.set_index("id"), votes="judge*", missing=[-1])
    assert by_row["label"].equals(table.set_index("item")["label"])
    with pytest.raises(truthserum.InputError, match="data frames"):
        truthserum.aggregate([{"item": 1}])


def decided(labelled, picked=False):
    key = VOTES[["id"]].assign(truth=np.where(labelled, TRUTH, np.nan), check=picked)
    return truthserum.aggregate(VOTES, key, item="id", votes="judge*")


@pytest.mark.parametrize("picked", [np.arange(600) < 40, False])
def test_corrections_alone_give_no_figures_and_do_not_turn_the_verdict_over(picked):
    alone = truthserum.aggregate(VOTES, item="id", votes="judge*")["verdict"]
    wrong = (alone != TRUTH.astype(str)).to_numpy()
    table = decided(wrong if picked is False else wrong & picked, picked)
    assert (table.attrs["shares"], table.attrs["accuracy"]) == (None, None)
    assert "no random sample" in table.attrs["reason"]
    assert table["verdict"].equals(alone)
    assert (table["label"] == TRUTH.astype(str))[table["truth"].notna()].all()


def test_a_draw_that_is_half_filled_in_gives_shares_and_says_so(caplog):
    table = decided(np.arange(600) < 50, np.arange(600) < 100)
    assert covers(table.attrs["shares"]["1"], TRUTH.mean())
    assert "blank for 50 of the 100" in caplog.text


@pytest.mark.parametrize("count", [8, 15])
def test_a_few_chosen_labels_do_not_join_a_draw(count):
    picked, chosen = np.arange(600) < 100, np.isin(np.arange(600), np.flatnonzero(TRUTH == 0)[-count:])
    table = decided(picked | chosen, picked)
    accuracy = (table["majority"] == TRUTH.astype(str))[picked].mean()
    assert table.attrs["accuracy"]["majority"]["value"] == pytest.approx(accuracy)


def test_a_handful_of_labels_of_one_class_do_not_move_the_items_to_it():
    table = decided(np.isin(np.arange(600), np.flatnonzero(TRUTH == 0)[:9]))
    assert table["overturned"].mean() < 0.02


def test_the_items_may_be_a_frames_index_or_several_columns():
    votes, key = VOTES[:9].set_index("id"), pd.DataFrame({"id": ["q7"], "week": [1], "truth": [0]})
    table = truthserum.aggregate(votes, key, item=["id", "week"], votes="judge*")
    assert table.dropna(subset="truth")[["id", "week", "label"]].to_numpy().tolist() == [["q7", "1", "0"]]
