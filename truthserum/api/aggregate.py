"""The request and the reply of POST /aggregate, shared by the server and the client."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from truthserum.api.messages import Ref, RequestPart
from truthserum.decisions.reply import Decision
from truthserum.limits import MAX_CELL_CHARACTERS, MAX_CLASSES

_Name = Annotated[str, Field(max_length=256)]
_Answer = Annotated[str, Field(max_length=MAX_CELL_CHARACTERS)]
Label = _Name | bool | int | float
_Share = Annotated[float, Field(ge=0, le=1)]


class StatedVote(RequestPart):
    """A vote. If any of a request's votes has `agreement` or `expected`, each needs one of the two."""

    voter: _Name = Field(min_length=1)
    vote: _Answer | bool | int | float | None = Field(
        description="A label, or an answer that plainly names one. Anything else abstains, as null does."
    )
    probability: _Share | None = Field(None, description="The voter's own probability for its vote.")
    agreement: _Share | None = Field(
        None, description="The share expected to agree. The rest is spread evenly over the other labels."
    )
    expected: dict[str, _Share] | None = Field(
        None, fail_fast=True, description="The share expected for each label. Of two labels, one is enough."
    )


class Item(RequestPart):
    """One question. Its voters need not be those of the other items."""

    ref: Ref | None = Field(None, description="Your own reference for the item.")
    votes: list[StatedVote] = Field(fail_fast=True)


class AggregateRequest(RequestPart):
    """Votes, with or without stated beliefs. The items are decided together."""

    labels: list[Label] = Field(
        min_length=2,
        max_length=MAX_CLASSES,
        fail_fast=True,
        description="Every possible answer. A tie goes to the first.",
    )
    items: list[Item] = Field(min_length=1, fail_fast=True)


@dataclass(frozen=True)
class AggregateReply:
    """One decision for each item, in order. All of them are on disk."""

    model: None
    version: None
    decisions: list[Decision]
