"""What came of asking language models about an item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import orjson

Failure = Literal[
    "refused",  # the model, or its provider's filter, declined to answer
    "cut_off",  # the answer reached a limit on tokens
    "no_label",
    "too_large",  # the reply passed the limit on its size
    "rejected",  # the server would not take this request, as when the prompt is too long
    "timeout",
    "unavailable",
    "rate_limited",
    "misconfigured",  # a wrong key, model name or address
    "skipped",  # nothing was sent, as when the voter is known to be down
]

Stop = Literal[
    "sure", "enough_voters", "no_more_voters", "too_few_answers", "no_item", "out_of_time", "run_stopped"
]

_STOP_SENTENCES: dict[Stop, str] = {
    "sure": "The verdict was sure enough to stop asking.",
    "enough_voters": "As many voters had answered as the cascade ever needs.",
    "no_more_voters": "Every voter had had its turn.",
    "too_few_answers": "Every voter had had its turn, and too few had answered.",
    "no_item": "The row had no text to ask about.",
    "out_of_time": "The request ran out of time.",
    "run_stopped": "The run had been stopped.",
}


@dataclass(frozen=True, kw_only=True)
class Call:
    """One voter's answer to one item. It has a `vote`, or else a `failure` with its `cause` in words."""

    voter: str
    answer: str | None = None  # as the model wrote it
    vote: str | None = None
    probability: float | None = None  # of its own vote
    agreement: float | None = None
    seconds: float = 0.0
    cost: float | None = None  # in dollars; None if the voter has no price, or reported no usage
    failure: Failure | None = None
    cause: str | None = None

    @property
    def is_final(self) -> bool:
        """Whether the model answered, usably or not. To ask again would be to pay again."""
        return self.answer is not None or self.failure == "too_large"


@dataclass(frozen=True)
class Asking:
    """The calls that were made for one decision, in order, and why there were no more."""

    calls: list[Call]
    stopped: Stop

    @property
    def asked(self) -> list[str]:
        return [call.voter for call in self.calls if call.failure != "skipped"]

    @property
    def cost(self) -> float | None:
        """None if voters answered and nothing is known of what they charge."""
        if {call.cost for call in self.calls if call.is_final} == {None}:
            return None
        return round(sum((call.cost or 0.0 for call in self.calls), 0.0), 12)

    @property
    def why_stopped(self) -> str:
        return _STOP_SENTENCES[self.stopped]

    @property
    def fell_short(self) -> bool:
        """Whether the row needed more answers than it got. Its decision is then referred."""
        return self.stopped in ("too_few_answers", "out_of_time", "run_stopped")


def read_asking(text: bytes) -> Asking:
    """From its JSON."""
    parts = orjson.loads(text)
    return Asking([Call(**call) for call in parts["calls"]], parts["stopped"])


def add_askings(replies: dict[str, Any], askings: Sequence[Asking]) -> None:
    """To the columns of some decisions, one for each."""
    replies["asked"] = [asking.asked for asking in askings]
    replies["cost"] = [asking.cost for asking in askings]
    replies["referred"] = replies["referred"] | [asking.fell_short for asking in askings]
