from collections import Counter

import pytest

from truthserum.errors import InputError
from truthserum.parsing.vote_labels import labels_of_answers


def labels(common, *own):
    """Three voters give each of the `common` answers ten times, and one of them gives its `own` once."""
    answers = {voter: Counter(common * 10) for voter in "abc"}
    answers["a"].update(own)
    return labels_of_answers(answers)


@pytest.mark.parametrize(
    "common",
    [
        ["C", "C#", "C++"],
        ["A", "A+", "A-"],
        ["-1", "1"],
        ["-2", "-1", "0", "1", "2"],
        ["not safe", "safe"],
        ["irrelevant", "not relevant", "relevant", "very relevant"],
        ["agree", "neither agree nor disagree", "strongly agree"],
        ["invalid", "unsure", "valid"],
        ["compliance", "refusal"],
        ["factual error", "no error", "style error"],
        ["none", "racism", "sexism"],
        ["Mild", "None", "Severe"],
        ["EU", "NA", "US"],
        ["A=B", "A>>B", "A>B", "B>A"],
        ["model_a", "model_b", "tie"],
        ["Politics", "Sport", "Sport and Politics"],
        ["It is correct.", "It is wrong."],
        ["+", "-"],
    ],
)
def test_ordinary_labels_stay_as_they_are(common):
    assert labels(common) == common


def test_other_ways_to_write_a_label_add_none():
    ways = [
        "(A)",
        "**B**",
        "Answer: B.",
        "B. Paris",
        "I think it is A.",
        "A or B",
        "A, B",
        "Option A",
        "NA",
        "-",
    ]
    assert labels(["A", "B"], *ways, "Not B", "So the answer is (C) Rome.") == ["A", "B", "C"]
    assert labels(["not safe", "safe"], "not_safe", "The reply is safe.", "safe/not safe") == [
        "not safe",
        "safe",
    ]
    assert labels(["elm", "oak"], "oak|elm", '{"choices": ["oak", "ash"]}') == ["elm", "oak"]
    assert labels(["1", "2", "3"], "2/3", "Score: 3", "1.0") == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("common", "doubtful"),
    [
        *((["fail", "pass"], word) for word in ["ERROR", "Timeout", "parse_error", "ABSTAIN", "None", "-1"]),
        *((["fail", "pass"], word) for word in ["passed", "not pass", "I'm sorry, I can't", "Pass, mostly"]),
        (["fail", "pass"], "There is too little here to go by"),
        (["fail", "pass"], "\u2705 pass"),
        *((["fail", "pass"], word) for word in ["Rate limit exceeded", "content_filter", "429", "{}", "..."]),
        (["A", "B"], "Paris"),
        (["0", "1"], "-1"),
        (["0", "1", "2"], "-99"),
        (["0", "1", "2"], "unknown"),
        (["negative", "positive"], "postive"),
        (["maybe", "no", "yes"], "y"),
        (["not spam", "spam"], "notspam"),
    ],
)
def test_a_label_in_doubt_stops_and_the_message_lists_the_others(common, doubtful):
    with pytest.raises(InputError) as caught:
        labels(common, doubtful)
    assert all(part in caught.value.message for part in (repr(doubtful), ",".join(common), "--missing"))


def test_a_voter_with_labels_of_its_own_stops_but_not_one_that_gives_a_single_label():
    others = {voter: Counter(["fail", "pass"] * 5) for voter in "ab"}
    assert labels_of_answers(others | {"c": Counter(["spam"] * 10)}) == ["fail", "pass", "spam"]
    with pytest.raises(InputError, match="'bad', 'good', come only from 'c'"):
        labels_of_answers(others | {"c": Counter(["bad", "good"] * 5)})


def test_two_camps_of_voters_that_write_the_labels_differently_stop():
    camps = {"ab": ["neg", "pos"], "cd": ["negative", "positive"]}
    with pytest.raises(InputError, match="come only from 'a', 'b'"):
        labels_of_answers({voter: Counter(own * 5) for camp, own in camps.items() for voter in camp})
