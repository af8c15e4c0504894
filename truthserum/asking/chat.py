"""The chat completions API: what a voter is sent, and what its reply means."""

import json
import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, WrapValidator

from truthserum.asking.jury_file import JuryFile
from truthserum.asking.logprobs import Token, probability_of
from truthserum.decisions.calls import Call, Failure
from truthserum.limits import MAX_ANSWER_CHARACTERS
from truthserum.parsing.answers import AnswerReader

_REMEMBERED_ANSWERS = 64
_BYTES_A_TOKEN = 3
_USUAL_OUTPUT_TOKENS = 20
_AGREEMENT = re.compile(r'"agreement"\s*:\s*"?(0(?:\.\d+)?|1(?:\.0+)?)"?\s*[,}]')

_OPTIONAL = {
    "temperature": ("temperature",),
    "logprobs": ("logprobs", "top_logprobs"),
    "response_format": ("response_format",),
    "json_schema": ("response_format",),
}
"""A word in a server's refusal, and the parameters that are then left out."""


def _or_none(value: Any, validate: Any) -> Any:
    """Servers differ most in these parts, and a vote can do without them."""
    try:
        return validate(value)
    except ValidationError:
        return None


class _TextPart(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_TextPart] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        parts = self.content or ""
        return parts if isinstance(parts, str) else "".join(part.text for part in parts)


class _Logprobs(BaseModel):
    content: list[Token]


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    logprobs: Annotated[_Logprobs | None, WrapValidator(_or_none)] = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0, lt=10**9)
    completion_tokens: int = Field(ge=0, lt=10**9)
    total_tokens: int | None = Field(default=None, lt=10**9)

    @property
    def output_tokens(self) -> int:
        """Some servers count a model's reasoning in the total alone."""
        return max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Annotated[_Usage | None, WrapValidator(_or_none)] = None


class Chat:
    """One voter's side of the protocol."""

    def __init__(self, jury: JuryFile, voter: str) -> None:
        self._voter, self._settings = voter, jury.voters[voter]
        self._labels, self._beliefs = jury.labels, jury.beliefs
        self._position_of = lru_cache(_REMEMBERED_ANSWERS)(AnswerReader(jury.labels).position)
        self._instruction = _instruction(jury)
        self._parameters = {"temperature": 0, "logprobs": True, "top_logprobs": 5, **_response_format(jury)}
        if self._settings.options.get("logprobs") is False:
            del self._parameters["top_logprobs"]

    def request(self, prompt: str) -> bytes:
        messages = [{"role": "system", "content": self._instruction}, {"role": "user", "content": prompt}]
        body = {**self._parameters, **self._settings.options}
        return json.dumps({**body, "model": self._settings.model, "messages": messages}).encode()

    def leave_out(self, refusal: str) -> None:
        """Stop sending the optional parameters that a server's refusal names, as reasoning models' do."""
        for word, names in _OPTIONAL.items():
            if word in refusal:
                self._parameters = {name: own for name, own in self._parameters.items() if name not in names}

    def estimated_cost(self, prompt: str, answer: str | None = None) -> float | None:
        """From the length of the text, for when a server has not counted the tokens."""
        if self._settings.price is None:
            return None
        output = _USUAL_OUTPUT_TOKENS if answer is None else _tokens(answer)
        return self._settings.price.of(_tokens(self._instruction + prompt), output)

    def read(self, prompt: str, reply: bytes) -> Call | None:
        """None if the reply is no chat completion."""
        try:
            completion = _Completion.model_validate_json(reply)
        except ValidationError:
            return None
        choice, usage, price = completion.choices[0], completion.usage, self._settings.price
        answer = choice.message.refusal or choice.message.text
        if usage and price:
            cost: float | None = price.of(usage.prompt_tokens, usage.output_tokens)
        else:
            cost = self.estimated_cost(prompt, answer)

        def failed(failure: Failure, cause: str) -> Call:
            return Call(voter=self._voter, answer=answer, cost=cost, failure=failure, cause=cause)

        if choice.message.refusal or choice.finish_reason == "content_filter":
            return failed("refused", "It refused to answer.")
        if choice.finish_reason == "length":
            return failed("cut_off", "Its answer was cut off at the limit on tokens.")
        if len(answer) > MAX_ANSWER_CHARACTERS:
            return failed("too_large", f"Its answer is over {MAX_ANSWER_CHARACTERS:,} characters.")
        if (position := self._position_of(answer)) is None:
            return failed("no_label", "Its answer does not name exactly one label.")
        vote, agreements = self._labels[position], _AGREEMENT.findall(answer)
        return Call(
            voter=self._voter,
            answer=answer,
            vote=vote,
            probability=probability_of(
                vote, self._labels, choice.logprobs.content if choice.logprobs else []
            ),
            agreement=float(agreements[-1]) if self._beliefs and agreements else None,
            cost=cost,
        )


def _tokens(text: str) -> float:
    return len(text.encode(errors="replace")) / _BYTES_A_TOKEN


def _instruction(jury: JuryFile) -> str:
    labels = ", ".join(json.dumps(label, ensure_ascii=False) for label in jury.labels)
    vote = f'Reply with one JSON object and nothing else. Its "vote" is exactly one of: {labels}.'
    belief = (
        ' Several other language models are being asked the same. Its "agreement" is the share of them, '
        "from 0 to 1, that you expect to vote as you do, whether or not that vote is right."
    )
    return vote + belief if jury.beliefs else vote


def _response_format(jury: JuryFile) -> dict[str, Any]:
    properties: dict[str, Any] = {"vote": {"type": "string", "enum": jury.labels}}
    if jury.beliefs:
        properties["agreement"] = {"type": "number", "minimum": 0, "maximum": 1}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    named = {"name": "vote", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}
