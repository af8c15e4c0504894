"""The same votes, as different tools save them."""

import json

import numpy as np
import pytest

from truthserum.aggregation.columns import VoteColumns
from truthserum.aggregation.files import read_votes
from truthserum.errors import InputError
from truthserum.tables import read_table

VOTES = {"q 1": {"ann": "oak", "bob": "oak", "cy": "elm"}, "q 2": {"ann": "elm", "bob": "elm"}, "q 3": {}}
LONG = "item,voter,vote\nq 1,ann,oak\nq 1,bob,oak\nq 1,cy,elm\nq 2,ann,elm\nq 2,bob,elm\nq 3,ann,\n"
WIDE = "item,ann,bob,cy\nq 1,oak,oak,elm\nq 2,elm,elm,\nq 3,,,\n"


@pytest.fixture
def read(tmp_path):
    def files(texts, labels=(), **names):
        columns = VoteColumns(**names)
        for name, text in texts.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        tables = [read_table(tmp_path / name, expected=columns.names) for name in texts]
        return read_votes(tables, columns, labels)

    return files


def spelt_out(file):
    items = list(map(" ".join, zip(*file.items.values(), strict=True)))
    found, votes = {item: {} for item in items}, file.votes.without_abstentions()
    for item, voter, vote in zip(votes.item, votes.voter, votes.vote, strict=True):
        found[items[item]][file.voters[voter].split(".")[-1]] = file.labels[vote]
    assert sum(map(len, found.values())) == len(votes.vote)
    return found


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def annotated(item, votes):
    """With a comment beside each choice, and one annotation that was skipped."""
    results = {
        by: [{"value": {"text": ["hm"]}}, {"value": {"choices": [vote]}}] for by, vote in votes.items()
    }
    notes = [{"by": by, "result": result} for by, result in results.items()]
    return {"id": item, "notes": notes and [*notes, {"by": "dee", "result": []}]}


TASKS = [annotated(*pair) for pair in VOTES.items()]
IN_NOTES = {"item": "id", "voter": "notes.by", "vote": "notes.result.value.choices"}


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        ({"v.csv": LONG}, {}),
        ({"v.csv": LONG + "q 1,ann,oak\nq 1,bob,\nq\u00a02,bob\u200b,**Elm**\nq  2,cy,NA\n"}, {}),
        ({"v.csv": LONG.replace("vote\n", "vote,Approve,Reject\n")}, {}),
        ({"v.csv": LONG.replace("item", "set,number").replace("q ", "q,")}, {"item": "set,number"}),
        ({"v.csv": LONG.replace("\n", ",100\n").replace("vote,100", "vote,agreement")}, {}),
        (
            {"v.tsv": LONG.replace(",", "\t").replace("q 2", "\t\t\nq 2", 1).replace("item", "IN:id")},
            {"item": "IN:id"},
        ),
        (
            {"v.csv": LONG.replace("oak", '"[{""tree"":""oak""}]"').replace("elm", '"[{""tree"":""elm""}]"')},
            {"vote": "vote.tree"},
        ),
        ({"v.csv": WIDE}, {"votes": ["*"]}),
        (
            {"v.csv": WIDE.replace("\n", ",,1\n").replace(",,1", ",cy:cost,cy:probability", 1)},
            {"votes": ["ann,b*,C*"]},
        ),
        (
            {"a.csv": "item,ann,bob\nq 1,oak,oak\nq 2,elm,elm\n", "b.csv": "item,cy\nq 1,elm\nq 3,\n"},
            {"votes": ["ann,bob,cy"]},
        ),
        (
            {
                f"{by}.jsonl": lines({"item": item, "vote": own.get(by)} for item, own in VOTES.items())
                for by in VOTES["q 1"]
            },
            {},
        ),
        ({"v.json": json.dumps(TASKS, indent=1)}, IN_NOTES),
        (
            {"v.json": json.dumps({"all": TASKS}, indent=1)},
            {role: f"all.{path}" for role, path in IN_NOTES.items()},
        ),
        ({"v.jsonl": lines({"item": item, "by": own} for item, own in VOTES.items())}, {"votes": ["by"]}),
        (
            {
                "v.jsonl": lines(
                    {"item": item, "voter": [*own], "vote": [*own.values()]} for item, own in VOTES.items()
                )
            },
            {},
        ),
        ({"v.json": json.dumps(VOTES)}, {"votes": ["ann,bob,cy"]}),
        ({"v.json": json.dumps({task["id"]: task for task in TASKS}, indent=1)}, IN_NOTES),
    ],
    ids=[
        *["clean", "repeats and spaces", "short rows", "two item columns", "a tool's own agreement", "tabs"],
        *["JSON in a cell", "wide", "companions", "wide in parts", "a file each", "nested", "one object"],
        *["keyed by voter", "parallel lists", "keyed by item", "nested and keyed by item"],
    ],
)
def test_every_way_to_save_the_same_votes(read, texts, names):
    file = read(texts, **names)
    assert (spelt_out(file), file.labels, file.votes.expected) == (VOTES, ["elm", "oak"], None)


def test_a_position_in_a_list_is_a_step_of_a_path(read):
    texts = {"v.jsonl": lines([{"item": 1, "voter": ["m", 2], "games": [{"won": "A>B"}, {"won": "B>A"}]}])}
    assert spelt_out(read(texts, ["A>B", "B>A"], vote="games.1.won")) == {"1": {'["m", 2]': "B>A"}}
    assert read(texts, votes=["games.*.won"]).voters == ["games.0.won", "games.1.won"]
    with pytest.raises(InputError, match=r"Line 1 of .* for the second time"):
        read(texts, vote="games.won")


def test_with_labels_any_other_vote_abstains_and_is_counted(read):
    file = read({"v.csv": LONG + "q 1,ann,ERROR\nq 3,cy,oak or elm\nq 2,cy,ash\n"}, ["oak", "elm"])
    assert (spelt_out(file), file.unreadable.tolist()) == (VOTES, [1, 0, 2])


def test_companions_give_each_vote_its_probability_and_belief(read):
    text = "item,a:1,a:1:probability,a:1:agreement,b,b:agreement\nq,x,0.9,80%,y,\nr,,,,y,0.4\n"
    votes = read({"v.csv": text}, votes=["*"]).votes
    np.testing.assert_allclose(votes.probability, [0.9, np.nan, np.nan])
    np.testing.assert_allclose(votes.expected, [[0.8, 0.2], [np.nan, np.nan], [0.6, 0.4]])


@pytest.mark.parametrize(
    ("key", "names"), [("item,truth", {}), ("item,vote", {"truth": "vote"}), ("item,gold", {"truth": "gold"})]
)
def test_true_labels_may_have_a_file_of_their_own(read, key, names):
    file = read({"key.csv": f"{key}\nq 9,oak\nq 2,Oak\n", "v.csv": LONG}, **names)
    assert (spelt_out(file), file.truth.tolist()) == (VOTES, [-1, 1, -1])
    assert "Left out 1 item" in file.notices[0]


@pytest.mark.parametrize(
    ("texts", "names", "cause"),
    [
        ({"v.csv": "a\noak\n", "w.csv": "b\nelm\n"}, {"votes": ["a,b"]}, "no column 'item'"),
        ({"v.csv": WIDE}, {}, "name those with --votes"),
        ({"v.csv": WIDE}, {"votes": ["ann,item"]}, "take it out of --votes"),
        ({"v.csv": WIDE, "w.csv": WIDE}, {"votes": ["ann,bobby"]}, "'bobby' matches no column"),
        ({"v.csv": LONG, "key.csv": "item,gold\nq 1,oak\n"}, {}, "--truth names their column"),
        ({"v.csv": LONG, "key.csv": "item,vote\nq 1,oak\n"}, {}, "--truth names their column"),
        ({"v.csv": LONG, "key.csv": "item,truth\n1,oak\n"}, {}, "is among the votes"),
        ({"v.csv": LONG, "key.csv": "item,truth\nq 1,ash\n"}, {}, "not one of the labels"),
        ({"v.csv": LONG}, {"truth": "gold"}, "There is no column 'gold'"),
        ({"v.csv": LONG}, {"by": "voter"}, "another 'voter'"),
        ({"v.csv": LONG, "w.csv": "item,voter,vote\nq 1,cy,oak\n"}, {}, r"Line 2 of \S*w.csv: 'cy' votes"),
        ({"v.csv": LONG.replace("q 2,bob,elm", "q 2,bob")}, {}, "Line 6 .* has 2 cells"),
        (
            {"v.csv": "item,label,overturned,majority,truth\nq,a,false,a,b\n"},
            {},
            "holds decisions and no votes",
        ),
    ],
)
def test_files_that_cannot_be_read_say_why(read, texts, names, cause):
    with pytest.raises(InputError, match=cause):
        read(texts, **names)


def test_an_item_is_found_behind_the_apostrophe_that_an_output_gave_it(read):
    key = lines([{"item": "'=q", "truth": "elm"}])
    assert read({"v.csv": LONG.replace("q 2", "=q"), "key.jsonl": key}).truth.tolist() == [-1, 0, -1]
