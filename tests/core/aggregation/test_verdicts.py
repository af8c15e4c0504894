import csv
import io

import numpy as np
import pytest

from tests.juries import with_a_bloc
from tests.support import run, write_csv

TRUTH, MATRIX = with_a_bloc(400, 3)


def long_table(truth=()):
    return [
        {"item": f"q{item}", "voter": f"m{voter}", "vote": "abc"[vote]}
        | ({"truth": "abc"[truth[item]] if item < len(truth) else ""} if len(truth) else {})
        for (item, voter), vote in np.ndenumerate(MATRIX)
    ]


@pytest.fixture
def aggregate(tmp_path):
    def on(rows, *flags, succeeds=True):
        return run("aggregate", write_csv(tmp_path / "votes.csv", rows), *flags, succeeds=succeeds)

    return on


def parsed(text):
    return list(csv.DictReader(io.StringIO(text)))


def accuracy(rows, column):
    return np.mean([row[column] == "abc"[TRUTH[int(row["item"][1:])]] for row in rows])


def test_votes_alone_give_labels_and_reliability(aggregate, tmp_path):
    result = aggregate(long_table(), "--reliability", tmp_path / "voters.csv")
    items, voters = parsed(result.stdout), parsed((tmp_path / "voters.csv").read_text())
    assert list(items[0]) == [
        "item",
        "label",
        "confidence",
        "overturned",
        "majority",
        "tie",
        "support",
        "verdict",
    ]
    assert {row["confidence"] for row in items} == {""}
    assert accuracy(items, "label") > 0.88 > 0.7 > accuracy(items, "majority")
    assert all((row["overturned"] == "true") == (row["label"] != row["majority"]) for row in items)
    for row in voters:
        right = (MATRIX[:, int(row["voter"][1])] == TRUTH).mean()
        assert float(row["reliability"]) == pytest.approx(right, abs=0.06)
    assert [row["copy_group"] for row in voters] == [""] * 4 + ["1"] * 5
    assert "Near copies, which share their weight: 'm0', 'm1'" in result.stderr
    assert "50 random items, checked, would give a confidence" in result.stderr


def test_the_order_of_the_rows_does_not_count(aggregate):
    forwards, backwards = (parsed(aggregate(rows).stdout) for rows in (long_table(), long_table()[::-1]))
    assert forwards == backwards[::-1]


def test_an_item_is_decided_without_its_own_true_label(aggregate):
    changed = TRUTH[:30].copy()
    changed[0] = (changed[0] + 1) % 3
    result = aggregate(long_table(TRUTH[:30]))
    before, after = parsed(result.stdout), parsed(aggregate(long_table(changed)).stdout)
    assert before[0] | {"truth": "", "label": ""} == after[0] | {"truth": "", "label": ""}
    assert [row["label"] for row in after[:30]] == ["abc"[label] for label in changed]
    assert [row["confidence"] for row in before[30:]] != [row["confidence"] for row in after[30:]]
    right = sum(row["verdict"] == row["truth"] for row in before)
    assert f"The verdict: accuracy {right / 30:.1%} (" in result.stderr


def test_an_item_with_no_votes_has_no_label_and_a_voter_with_none_has_no_reliability(aggregate, tmp_path):
    rows = [*long_table()[:90], {"item": "silent", "voter": "mute", "vote": ""}]
    result = aggregate(rows, "--reliability", tmp_path / "voters.csv")
    assert parsed(result.stdout)[-1]["label"] == ""
    assert (tmp_path / "voters.csv").read_text().splitlines()[-1] == "mute,0,,1.0,,0"


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (
            [*long_table()[:20], long_table()[0] | {"vote": "z"}],
            (),
            "'m0' votes on this item for the second time",
        ),
        ([{"item": "q", "voter": "m", "vote": ""}], ("--labels", "a,b"), "Every vote is blank"),
        (long_table()[:20], ("--labels", "x,y"), "No vote is one of the labels"),
        (long_table()[:20], ("--json",), "pass --output"),
        (long_table()[:20], ("--objective", "distance"), "'a' is no number"),
        (long_table()[:20], ("--reliability", "x.csv", "--output", "x.csv"), "different files"),
        (
            [row | {"agreement": 0.5} for row in long_table()[:20]],
            ("--reliability", "x.csv"),
            "states beliefs",
        ),
    ],
)
def test_what_cannot_be_done_says_why(aggregate, rows, flags, cause):
    assert cause in aggregate(rows, *flags, succeeds=False).stderr
