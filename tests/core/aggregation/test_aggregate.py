import csv
import io
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import run

HEADER = "item,voter,vote,agreement\n"
# Two of three say yes, but all expect more than that to: the prior is (0.9 + 0.8 + 0.7) / 3.
CAPITAL = "q1,a,yes,0.9\nq1,b,yes,0.8\nq1,c,no,0.3\n"


@pytest.fixture
def aggregate(tmp_path):
    def on(text, *flags, succeeds=True):
        (tmp_path / "votes.csv").write_text(text, encoding="utf-8")
        return run("aggregate", tmp_path / "votes.csv", *flags, succeeds=succeeds)

    return on


def parsed(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_minority_wins_where_it_is_larger_than_expected(aggregate):
    assert aggregate(HEADER + CAPITAL).stdout.splitlines() == [
        "item,label,overturned,majority,surprisingly_popular,"
        "prior_no,prior_yes,posterior_no,posterior_yes,tie,support",
        "q1,no,true,yes,no,0.2,0.8,0.333333333333,0.666666666667,false,0.333333",
    ]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("item,voter,vote,expected_yes\nq1,a,yes,0.9\nq1,b,yes,0.8\nq1,c,no,0.7\n", ()),
        ("item,voter,vote,expected_no,expected_yes\nq1,a,yes,.1,.9\nq1,b,yes,.2,\nq1,c,no,,.7\n", ()),
        ("item,voter,vote,agreement,Expected YES\nq1,a,yes,0.9,\nq1,b,yes,,0.8\nq1,c,no,,0.7\n", ()),
        ("Jury of 3\n\nItem;Voter;Vote;Agreement\nq1;a; yes ;0,9\nq1;b;yes;80%\nq1 ;c;no;30 %\n", ()),
        (HEADER + CAPITAL + "q1,d,,\nq1,e,NA,0.99\n", ()),
        (
            "q,who,said,meta\nq1,a,yes,0.9\nq1,b,yes,0.8\nq1,c,no,0.7\n",
            ("--item", "q", "--voter", "who", "--vote", "said", "--expected", "yes=meta"),
        ),
        (CAPITAL, ("--no-header", "--item", "1", "--voter", "2", "--vote", "3", "--agreement", "4")),
    ],
    ids=["one share", "either share", "both kinds", "by hand", "abstentions", "other names", "no header"],
)
def test_every_way_to_state_the_same_beliefs(aggregate, text, flags):
    assert aggregate(text, *flags).stdout == aggregate(HEADER + CAPITAL).stdout


def test_what_agreement_leaves_is_spread_over_labels_that_nobody_chose_too(aggregate):
    (row,) = parsed(aggregate(HEADER + "q,a,x,0.8\nq,b,y,0.4\n", "--labels", "z,Y,x"))
    assert {name: cell for name, cell in row.items() if name.startswith("prior")} == {
        "prior_z": "0.2",
        "prior_Y": "0.25",
        "prior_x": "0.55",
    }
    assert (row["majority"], row["tie"], row["label"], row["overturned"]) == ("Y", "true", "Y", "false")


def test_rounded_shares_are_scaled_to_add_up(aggregate):
    (row,) = parsed(aggregate("item,voter,vote,expected_1,expected_2,expected_3\nq,a,2.0,0.33,0.33,0.33\n"))
    assert (row["label"], row["prior_3"]) == ("2", "0.333333333333")


def test_an_item_on_which_nobody_voted_has_no_label(aggregate):
    assert [row["label"] for row in parsed(aggregate(HEADER + CAPITAL + "q2,d,,\n"))] == ["no", ""]


def test_no_surprise_overturns_nothing(aggregate):
    (row,) = parsed(aggregate(HEADER + "q,a,y,0.6\nq,b,y,0.7\nq,c,y,0.8\nq,d,x,0.1\n"))
    assert (row["prior_y"], row["posterior_y"], row["label"]) == ("0.75", "0.75", "y")


def test_items_keep_their_order_whoever_votes_on_them(aggregate, tmp_path):
    lines = CAPITAL.splitlines(keepends=True)
    text = HEADER + lines[0] + "=q2,z,yes,0.5\n007,y,no,0.9\n" + lines[1] + "007,a,yes,0.4\n" + lines[2]
    found = [(row["item"], row["label"]) for row in parsed(aggregate(text))]
    assert found == [("q1", "no"), ("'=q2", "yes"), ("007", "yes")]
    aggregate(text, "--output", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["overturned"].to_pylist() == [True, False, True]


def test_accuracy_is_printed_beside_the_table_and_never_in_it(aggregate, tmp_path):
    text = (
        "item,voter,vote,agreement,truth\nq1,a,yes,0.9,\nq1,b,yes,0.8,NO\nq1,c,no,0.3,no\n"
        "q2,a,yes,0.2,yes\nq2,b,no,0.9,yes\nq3,a,yes,0.5,\n"
    )
    lines = [
        "The majority: accuracy 0.0% (0.0% to 65.8%).",
        "The surprisingly popular rule: accuracy 100.0% (34.2% to 100.0%).",
    ]
    result = aggregate(text)
    assert (len(parsed(result)), result.stderr.splitlines()[1:3]) == (3, lines)
    assert aggregate(text, "--output", tmp_path / "out.csv").stdout.splitlines()[:2] == lines


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("q1,d,no,70", "'70' is not a share from 0 to 1 (for 70% write 0.7)"),
        ("q1,d,no,-0.1", "a share from 0 to 1"),
        ("q1,d,no,most", "'most' is not a number"),
        ("q1,d,no,", "no agreement or expected shares"),
        ("q1,a,no,0.5", "'a' votes on this item for the second time"),
        (",d,no,0.5", "is blank"),
        ("q1,a,yes,0.5", "'a' votes on this item for the second time"),
        ("q1,,no,0.5", "is blank"),
    ],
)
def test_a_bad_vote_is_refused_by_line(aggregate, row, cause):
    result = aggregate(f"{HEADER}{CAPITAL}{row}\n", succeeds=False)
    assert (result.stdout, "Line 5 of" in result.stderr, cause in result.stderr) == ("", True, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,voter,vote,expected_a,expected_b\nq,x,a,0.7,0.7\n", "add up to 1.4"),
        ("item,voter,vote,expected_a,expected_b\nq,x,c,0.7,0.3\n", "no expected share for 'c'"),
        ("item,voter,vote,agreement,expected_b\nq,x,a,0.7,0.3\n", "not both"),
        ("item,voter,vote,expected_b,expected_B\nq,x,a,0.3,0.4\n", "two columns"),
        ("item,voter,vote,agreement\nq,x,a,0.7\n", "--labels"),
        ("question,voter,vote,agreement\nq,x,a,0.7\n", "--item"),
        ("item,voter,vote,agreement,truth\nq,x,a,0.7,a\nq,y,b,0.7,b\n", "another true label"),
        ("item,voter,vote,agreement,truth\nq,x,a,0.7,c\nq,y,b,0.7,c\n", "--labels"),
    ],
)
def test_a_file_that_cannot_be_decided_says_why(aggregate, text, cause):
    assert cause in aggregate(text, succeeds=False).stderr


def test_the_example_in_the_docs_is_what_the_command_prints(aggregate):
    page = (Path(__file__).parents[3] / "docs" / "votes.md").read_text(encoding="utf-8")
    result = aggregate(page.split("```csv\n")[1].split("```")[0])
    assert result.stdout in page
