"""A voter's probability for its own vote, from the log-probabilities of its tokens."""

import json
import math
import re
from collections.abc import Sequence

from pydantic import BaseModel

_OPENING = re.compile(r'"vote"\s*:\s*"')


class Alternative(BaseModel):
    token: str
    logprob: float

    @property
    def probability(self) -> float:
        return math.exp(min(self.logprob, 0.0))


class Token(Alternative):
    top_logprobs: list[Alternative] | None = None


def probability_of(vote: str, labels: Sequence[str], tokens: Sequence[Token]) -> float | None:
    """The probability of the tokens that spell the vote, given that they spell some label.

    None if they do not spell it. The vote is found in the tokens' own text, since a server may list
    tokens that are not in the answer.
    """
    text = "".join(token.token for token in tokens)
    if openings := list(_OPENING.finditer(text)):
        start, closing = openings[-1].end(), '"'
        spelt = {label: json.dumps(label, ensure_ascii=False)[1:-1] for label in labels}
    else:
        start, closing = len(text) - len(text.lstrip()), ""
        spelt = {label: label for label in labels}
    own = text[:start] + spelt.pop(vote)
    rivals = [text[:start] + spelling + closing for spelling in spelt.values()]
    if not text.startswith(own + closing):
        return None
    # Only the closing quote tells 1 from 10.
    end = len(own + closing) if any(rival.startswith(own) for rival in rivals) else len(own)
    probability, position = 1.0, 0
    for token in tokens:
        if position < end and position + len(token.token) > start:
            probability *= _given_a_label(token, text[:position], own + closing, rivals)
        position += len(token.token)
    return None if math.isnan(probability) else round(probability, 9)


def _given_a_label(token: Token, before: str, own: str, rivals: Sequence[str]) -> float:
    """Servers report probabilities from before the schema ruled other tokens out, so those are set aside."""
    for_own, ruled_out = token.probability, 0.0
    for other in token.top_logprobs or ():
        written = before + other.token
        if other.token == token.token or any(_leads_to(written, rival) for rival in rivals):
            continue
        if other.token and _leads_to(written, own):
            for_own += other.probability
        else:
            ruled_out += other.probability
    return for_own and for_own / max(1 - ruled_out, for_own)


def _leads_to(written: str, answer: str) -> bool:
    return answer.startswith(written) or written.startswith(answer)
