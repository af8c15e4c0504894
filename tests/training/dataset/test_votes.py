"""`train --votes` reads votes as `aggregate` does, and its bundles read requests so."""

import numpy as np
import pytest

from truthserum.encoding.encoder import Encoder
from truthserum.errors import InputError
from truthserum.tables import Table
from truthserum.tables.reader import read_table
from truthserum_training.commands.voters import joined_with_voters, outside_voters
from truthserum_training.dataset.preparing import prepare

TRUTH = ["A", "B"] * 10


def prepared(rows, votes=("*",), target=None, **options):
    table = joined_with_voters([Table.from_rows(rows)], votes, target)
    return prepare(table, target=target, votes=outside_voters(votes, table, [target]), **options)


@pytest.mark.parametrize("target", [None, "truth"])
def test_each_way_to_write_a_class_is_that_class(target):
    rows = [{"x": f"({one})", "y": f"Answer: {one}.", "z": f"**{one}**", "truth": one} for one in TRUTH]
    dataset = prepared(rows, ["x,y,z"], target, ignore=[] if target else ["truth"])
    encoded = dataset.encoded if target else dataset.unlabeled
    assert (dataset.schema.classes, encoded.votes.tolist()) == (["A", "B"], [[0] * 3, [1] * 3] * 10)


def test_a_failure_is_no_class_and_minus_one_is_one_only_if_it_is_listed():
    def rows(word):
        return [
            dict.fromkeys("xyz", n % 2 if n < 8 else word) | {"truth": n % 2 if n < 6 else None}
            for n in range(20)
        ]

    dataset = prepared(rows("ERROR"), target="truth")
    assert dataset.schema.classes == ["0", "1"]
    assert any("12 by 'x', 12 by 'y', 12 by 'z'" in notice for notice in dataset.notices)
    for target in (None, "truth"):
        with pytest.raises(InputError, match=r"'-1' may be a label.*--labels=0,1"):
            prepared(rows(-1), target=target)
        for labels in (["0", "1"], ["-1", "0", "1"]):
            assert prepared(rows(-1), target=target, listed=labels).schema.classes == labels
    with pytest.raises(InputError, match="The target has '1', which --labels lacks"):
        prepared(rows(-1), target="truth", listed=["0", "-1"])


def test_a_class_that_the_few_true_labels_miss_is_found_in_the_votes():
    rows = [{"x": one, "y": f"({one})", "truth": one if one != "C" else None} for one in "ABC" * 6]
    assert prepared(rows, target="truth").schema.classes == ["A", "B", "C"]


def test_companions_are_read_with_their_voter_and_a_voter_may_be_absent():
    stated = {"m:8b:probability": 0.9, "m:8b:cost": 0.1, "n:agreement": "70%"}
    dataset = prepared([{"item": n * n, "m:8b": one, "n": one} | stated for n, one in enumerate(TRUTH)])
    assert (dataset.schema.names, dataset.unlabeled.features.shape[1]) == (["m:8b", "n"], 0)
    encoder = Encoder(dataset.schema)
    rows = [{"m:8b": "[[B]]", "m:8b:probability": 0.6, "n": "A or B"}, {"n": "a", "N:Agreement": 0.5}]
    encoded = encoder.encode_rows(rows)
    assert encoded.votes.tolist() == [[1, -1], [-1, 0]]
    np.testing.assert_equal(encoded.vote_probability, [[0.6, np.nan], [np.nan, np.nan]])
    np.testing.assert_equal(encoded.vote_agreement, [[np.nan, np.nan], [np.nan, 0.5]])
    assert [(one.column, one.code) for (one,) in encoded.warnings] == [("n", "unseen"), ("m:8b", "missing")]
    from_table = encoder.encode_table(Table.from_rows(rows[1:]))
    assert (from_table.votes.tolist(), from_table.warnings) == ([[-1, 0]], encoded.warnings[1:])
    with pytest.raises(InputError, match="needs the columns"):
        encoder.encode_table(Table.from_rows([{"other": "A"}]))
    with pytest.raises(InputError, match="not a share from 0 to 1"):
        encoder.encode_rows([{"n": "A", "n:agreement": 25}])


def test_nested_votes_are_named_by_their_paths_in_training_and_in_requests():
    rows = [{"by": {"gpt-4.1": {"vote": one}, "other": {"vote": "A"}}} for one in TRUTH]
    dataset = prepared(rows, ["by.*.vote"])
    assert dataset.schema.names == ["by.gpt-4.1.vote", "by.other.vote"]
    encoder = Encoder(dataset.schema)
    for encoded in (encoder.encode_rows(rows[:2]), encoder.encode_table(Table.from_rows(rows[:2]))):
        assert (encoded.votes.tolist(), encoded.warnings) == ([[0, 0], [1, 0]], [(), ()])


@pytest.mark.parametrize(
    ("later", "rows"),
    [
        (
            "item,b,c,c:cost,note\n1,A,B,2,x\n",
            [["1", "A", "B", "", ""], ["2", "B", "B", "", ""], ["1", "", "A", "B", "2"]],
        ),
        (
            "item,c,c:cost\n3,B,1\n2,A,2\n",
            [["1", "A", "B", "", ""], ["2", "B", "B", "A", "2"], ["3", "", "", "B", "1"]],
        ),
    ],
    ids=["later rows", "another voter on the same items"],
)
def test_a_voter_that_only_a_later_file_has_is_kept(tmp_path, later, rows):
    (tmp_path / "old.csv").write_text("item,a,b\n1,A,B\n2,B,B\n")
    (tmp_path / "new.csv").write_text(later)
    table = joined_with_voters([read_table(tmp_path / name) for name in ("old.csv", "new.csv")], ["?"], None)
    assert table.names == ["item", "a", "b", "c", "c:cost"]
    assert [[cell or "" for cell in row] for row in zip(*table.columns, strict=True)] == rows
