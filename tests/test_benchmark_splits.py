import numpy as np
import pandas as pd

from benchmarks.data import MOST_TEST_ROWS, MOST_TRAINING_ROWS, TARGET, Table, halves


def table_of(**sizes):
    labels = np.repeat(list(sizes), list(sizes.values()))
    return Table(pd.DataFrame({"row": np.arange(len(labels)), TARGET: labels}), [])


def test_halves_change_places_and_keep_a_class_of_one_row():
    first, second = halves(table_of(a=30, b=10, c=1))
    assert set(first.train.frame["row"]) == set(second.test.frame["row"])
    assert sorted([*first.train.frame["row"], *first.test.frame["row"]]) == list(range(41))
    assert [list(split.train.labels).count("b") for split in (first, second)] == [5, 5]


def test_large_halves_are_cut_in_proportion_and_share_no_row():
    split, _ = halves(table_of(a=18_000, b=2_000))
    assert (len(split.train), len(split.test)) == (MOST_TRAINING_ROWS, MOST_TEST_ROWS)
    assert abs((split.train.labels == "b").mean() - 0.1) < 0.001
    assert not set(split.train.frame["row"]) & set(split.test.frame["row"])
