import json
import math
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest

from truthserum.asking.chat import Chat
from truthserum.asking.connections import HttpReply
from truthserum.asking.jury_file import JuryFile

OPEN, CLOSE = ('{"vote": "', 0.5, {}), ('"}', 0.5, {})


def read(content, tokens=(), labels=("pass", "fail"), **rest):
    voter = {"url": "http://127.0.0.1:1", "model": "m", "price": {"input": 1, "output": 10}}
    jury = JuryFile(labels=list(labels), prompt="{text}", beliefs=True, voters={"a": voter})
    listed = [
        {
            "token": token,
            "logprob": math.log(probability),
            "top_logprobs": [{"token": one, "logprob": math.log(own)} for one, own in others.items()],
        }
        for token, probability, others in tokens
    ]
    choice = {"message": {"content": content}, "logprobs": {"content": listed or None}}
    return Chat(jury, "a").read("A prompt.", json.dumps({"choices": [choice], **rest}).encode())


@pytest.mark.parametrize(
    ("tokens", "probability"),
    [
        ([OPEN, ("pass", 0.6, {"pass": 0.6, "fail": 0.3}), CLOSE], 0.6),
        ([OPEN, ("pass", 0.06, {"The": 0.92, "pass": 0.06, "f": 0.02}), CLOSE], 0.75),
        ([OPEN, ("pa", 0.8, {"pass": 0.1, "fail": 0.1}), ("ss", 0.5, {"rt": 0.5}), CLOSE], 0.9),
        ([("<|start|>", 0.1, {}), ('{"vote":', 1, {}), (' "pass', 0.7, {' "fail': 0.3}), CLOSE], 0.7),
        ([("pass", 0.8, {}), ("<|end|>", 0.5, {})], 0.8),
        ([OPEN, ("fail", 0.9, {}), CLOSE], None),
        ([], None),
    ],
)
def test_the_probability_is_that_of_the_vote_among_the_labels(tokens, probability):
    assert read('{"vote": "pass"}', tokens).probability == pytest.approx(probability)


def test_a_label_that_starts_another_is_told_apart_by_its_end():
    tokens = [OPEN, ("1", 0.9, {"2": 0.1}), ('"}', 0.4, {"0": 0.5, '"': 0.1})]
    assert read('{"vote": "1"}', tokens, labels=("1", "2", "10")).probability == pytest.approx(0.45)


@pytest.mark.parametrize(("stated", "agreement"), [("0.25", 0.25), ("1", 1), ("25", None), ("-0.2", None)])
def test_an_agreement_that_is_no_share_is_not_guessed_at(stated, agreement):
    call = read(f'```json\n{{"vote": "fail", "agreement": {stated}}}\n```')
    assert (call.vote, call.agreement) == ("fail", agreement)


def test_reasoning_is_paid_for_and_a_reply_with_no_usage_is_not_free():
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 300}
    assert read("pass", usage=usage).cost == pytest.approx(0.0021)
    assert 0 < read("pass", usage={"prompt_tokens": None}).cost < 0.0002


def test_retry_after_may_be_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    waits = [HttpReply(429, httpx.Headers({"Retry-After": one}), b"").retry_after for one in (later, "soon")]
    assert waits == [pytest.approx(3600, abs=60), None]
