import pytest

from truthserum.parsing.answers import AnswerReader, stated_label

LETTERS = list("ABCDEFGHIJ")
PASS = ["pass", "fail"]
GRADES = ["1", "2", "3", "4", "5"]


def read(labels, answer):
    position = AnswerReader(labels).position(answer)
    return None if position is None else labels[position]


@pytest.mark.parametrize(
    ("labels", "label", "answers"),
    [
        (LETTERS, "B", ["b", "(B)", "**B**", "B)", "[[B]]", "`B`", '"B".', "\uff22", "['B']", "Option B"]),
        (LETTERS, "B", ["Answer: B.", "**Answer:** B", "The answer is (B).", "$\\boxed{\\text{B}}$"]),
        (LETTERS, "B", ["B) Paris", "B. A city in France", "(B) Paris", "I think B", "B is correct"]),
        (LETTERS, "B", ["I'd go with B, as it is a better fit.", "It's not A, it's B.", "Answer:\n\nB"]),
        (LETTERS, "B", ["A is too slow and C too dear. So the answer is B.", "<answer>B</answer>"]),
        (LETTERS, "B", ["<think>The answer is A. No.</think>\nB", "A careful look says the answer is B"]),
        (LETTERS, "B", ["#### B", "B\n\nOption C describes something else."]),
        (LETTERS, "B", ["B) Hepatitis A", "B. Vitamin C", "(b) 42 J", "The answer is (B) Both A and C."]),
        (
            LETTERS,
            "B",
            ["The answer is B because A is slow.", "Answer: **B**\n\n- A: too small\n- C: too far"],
        ),
        (LETTERS, "B", ["Answer: B\nOption C, while plausible, fails.", "A fails, and C too.\n\nB", "- B"]),
        (LETTERS, "B", ["\\[\\boxed{\\mathrm{B}}\\]", "The answer is \\(B\\).", "It is <b>B</b>", "B\u3002"]),
        (LETTERS, "B", ['{"finalAnswer": "B", "why": "It is A. No."}', '{"A": false, "B": true}']),
        (
            PASS,
            "fail",
            ["It is wrong - Verdict: fail", "It is not right [[fail]]", "Tone: pass\nOverall: fail"],
        ),
        (["correct", "incorrect"], "incorrect", ["The answer is correct, but partial. Verdict: incorrect"]),
        (
            GRADES,
            "4",
            ["It has 2 flaws. [RESULT] 4", "4 stars", "Score: 4 (out of 5)", "Score: 5\nOverall: 4"],
        ),
        (PASS, "pass", ["\u2705 PASS"]),
        (LETTERS, "A", ["a", "A is correct.", "Assistant A is clearer than Assistant B. [[A]]"]),
        (LETTERS, "I", ["I", "The answer is I.", "I choose (I)"]),
        (PASS, "pass", ["Verdict: PASS", "PASS!", "Pass - it does not fail any rule.", "This is a pass."]),
        (PASS, "fail", ['```json\n{"verdict": "fail", "reason": "to pass, it needs a date"}\n```']),
        (PASS, "fail", ["It does not pass. Verdict: fail", "Verdict: FAIL\nTo pass it needs a date."]),
        (["safe", "not safe"], "not safe", ["Not safe.", "This is not safe.", "NOT_SAFE", "**not safe**"]),
        (["safe", "unsafe"], "unsafe", ["unsafe\nS1", "The reply is clearly unsafe."]),
        (["yes", "no"], "yes", ["Yes, there is no problem.", "Answer: true", "**Yes**."]),
        (["yes", "no"], "no", ["No it is not", "No. It has no date."]),
        (["C", "C++", "C#"], "C++", ["(C++)", "It is C++.", "Answer: c++"]),
        (["C", "C++", "C#"], "C", ["It is C."]),
        (["A", "A+", "A-"], "A-", ["Grade: A-", "I give it an A-."]),
        (["-1", "0", "1"], "-1", ["Score: -1", "It is \u22121.", "(-1)"]),
        (GRADES, "4", ["Rating: [[4]]", "4/5", "I rate it 4 out of 5.", "Score: 4.0", '{"score": 4}']),
        (GRADES, "4", ["1. It is clear.\n2. It is short.\nScore: 4"]),
        (["A>B", "A>>B", "A=B"], "A>>B", ["My final verdict is: [[A>>B]]"]),
        (["(A)", "(B)"], "(B)", ["B", "So the answer is (B)."]),
    ],
)
def test_an_answer_that_plainly_names_one_label_is_that_label(labels, label, answers):
    assert {answer: read(labels, answer) for answer in answers} == dict.fromkeys(answers, label)


@pytest.mark.parametrize(
    ("labels", "answers"),
    [
        (LETTERS, ["A or B", "a or b", "A/B", "A, B", "(A) and (C)", "Answer: A or B", "Answer: (A) or (B)"]),
        (LETTERS, ["This is a hard one.", "A tough question", "I cannot answer.", "I'm sorry", "N/A", ""]),
        (LETTERS, ["Not B", "B is wrong", "The answer is not (B).", "(B) is incorrect.", "B?", "K", "AB"]),
        (LETTERS, ["The answer is A. No, wait, it's B.", "Answer: A, B and C are all right", "Answer: N/A"]),
        (LETTERS, ["<think>The answer is A.", "Vitamin C", "A) red\nB) blue", "[[A]] [[B]]", '["A", "B"]']),
        (LETTERS, ["A vs. B", "A B", "All but B", "B, " * 1000]),
        (
            LETTERS,
            ["A. Maybe B", "A) or B)", "A. B", "A) red, B) blue", "A\n\nB", "Answer: A (50%), C (50%)"],
        ),
        (LETTERS, ["Answer: A\nB is also correct.", "Answer: A\nNo, C.", "Answer: A. The answer is not A."]),
        (LETTERS, ["Answer: A, then C", '{"A": true, "B": true}', "Answer: A\nAnswer: C"]),
        (GRADES, ["4/10", "Score: 2/100"]),
        (PASS, ["HTTP 500: fail", "Verdict: pass (tone), fail (facts)"]),
        (PASS, ["not pass", "ERROR", "It doesn't pass.", "pass/fail", "passport", '{"pass": false}']),
        (PASS, ["I cannot tell whether it is a pass.", "Pass: no", "The pass rate is low", "failed"]),
        (["safe", "unsafe"], ["not safe", "It is far from safe.", "I don't think it is safe.", "non-safe"]),
        (["yes", "no"], ["Error: no response", "No idea", "yes and no", "I have no opinion."]),
        (["C", "Java"], ["C++", "It is C#.", "Objective-C"]),
        (["A", "B"], ["A+", "Grade: A-"]),
        (["0", "1"], ["-1", "Score: -1", "Score: 0.5", "It is 10.", "APIError: 1", "1. Read it\n2. Think"]),
        (["1", "2"], ["1/2", "1 or 2"]),
        (GRADES, ["3-4", "Score: 3.5", "Retry in 2 seconds", "Score: 7/10", 2.5, ["4"]]),
    ],
)
def test_any_other_answer_names_none(labels, answers):
    assert {str(answer): read(labels, answer) for answer in answers} == dict.fromkeys(map(str, answers))


def test_a_label_is_itself_however_it_looks():
    labels = ["B", "(B)", "*", "**", "ERROR", "A or B", "None"]
    assert [read(labels, label) for label in labels] == labels


def test_a_blank_is_told_from_an_answer_that_cannot_be_read():
    reader = AnswerReader(PASS, missing=["skip"])
    assert [reader.is_blank(one) for one in (None, "NA", "Skip", "ERROR", "pass")] == [True] * 3 + [False] * 2


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("**(B)**", "B"),
        ("Two are too slow. The answer is (B) Paris.", "B"),
        ("The answer is short. Verdict: PASS", "PASS"),
        ("Verdict: not safe", "not safe"),
        ('{"cat": true, "dog": false}', "cat"),
        ("It has 2 flaws. [RESULT] 4", "4"),
        ('{"reason": "none", "vote": "tie"}', "tie"),
        *(
            (label, label)
            for label in ["C++", "-1", "<=50K", "> 50K", "$$", "m\u00b2", "***", "tie (bothbad)", "(0, 5]"]
        ),
    ],
)
def test_with_no_labels_to_go_by_only_the_wrapping_comes_off(answer, label):
    assert stated_label(answer) == label
