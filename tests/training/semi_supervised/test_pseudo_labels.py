import numpy as np
import pytest

from tests.support import count_of
from truthserum_training.semi_supervised.aside import set_aside, unlike
from truthserum_training.semi_supervised.pseudo_labels import guess, is_close, sharpen, view_votes
from truthserum_training.semi_supervised.word_edits import edited


def views_voting(votes):
    """Each view gives 0.8 to its vote, of two classes. The rows' features say nothing."""
    probabilities = np.where(np.asarray(votes)[:, :, None] == [0, 1], 0.8, 0.2)
    return view_votes(np.zeros((len(votes), 1)), probabilities)


def test_a_vote_is_close_when_it_is_won_by_one_or_tied():
    votes = [[0, 0, 0, 1, 1], [0, 0, 1, 1, 2], [0, 0, 0, 1, 2], [0, 0, 0, 0, 1], [2, 2, 2, 2, 2]]
    assert is_close(count_of(votes, 3)).tolist() == [True, True, False, False, False]
    assert is_close(count_of([[0, 0, 1], [1, 1, 1]], 2)).tolist() == [True, False]


def test_sharpening_at_a_half_squares_the_odds():
    assert sharpen(np.array([[0.75, 0.25]]), 0.5) == pytest.approx(np.array([[0.9, 0.1]]))


def test_a_surprisingly_popular_minority_takes_a_close_vote_and_no_other():
    # A view that says 0 is used to wide agreement, and one that says 1 to none.
    usual = [[0] * 5] * 40 + [np.roll([1, 0, 0, 0, 0], row // 2).tolist() for row in range(40)]
    views = views_voting([[0, 0, 0, 1, 1], *usual])
    mean, settled = guess(views, "mean"), guess(views, "surprisingly_popular")
    assert mean[0] == pytest.approx([0.56, 0.44])
    assert settled[0] == pytest.approx([0.44, 0.56])
    assert np.array_equal(settled[1:], mean[1:])


def test_dmts_learns_from_labelled_rows_which_minority_is_right():
    wise, foolish = [0, 0, 0, 1, 1], [1, 1, 0, 0, 0]
    examples = views_voting([wise, foolish] * 20), np.array([1, 0] * 20)
    views = views_voting([wise, foolish, [0, 0, 0, 0, 1]])
    assert guess(views, "dmts", examples).argmax(axis=1).tolist() == [1, 0, 0]


def test_rows_set_aside_are_a_share_of_each_class_but_never_all_of_one():
    labels = np.random.default_rng(0).permutation([0] * 39 + [1] + [2] * 20)
    assert np.bincount(labels[set_aside(labels, 0.25)]).tolist() == [9, 0, 5]
    assert not len(set_aside(labels, 0))


def test_an_unlabeled_row_that_repeats_a_labelled_one_is_left_out():
    rows = np.arange(8.0).reshape(4, 2)
    assert unlike(rows, rows[[2, 0]]).tolist() == [1, 3]


def test_word_edits_keep_most_words_and_differ_by_view():
    words = [f"w{number}" for number in range(200)]
    views = edited([" ".join(words), "one", ""], 3, seed=0)
    assert len({view[0] for view in views}) == 3
    for long, short, blank in views:
        assert set(long.split()) < set(words)
        assert len(set(long.split())) > 150
        assert (set(short.split()), blank) == ({"one"}, "")
