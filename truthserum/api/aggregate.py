"""The request and the reply of POST /aggregate, shared by the server and the client."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from truthserum.api.messages import Ref
from truthserum.decisions.reply import Decision
from truthserum.limits import MAX_CLASSES

_Name = Annotated[str, Field(max_length=256)]
Label = _Name | bool | int | float
_Share = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class StatedVote(_Part):
    """A vote, with either `agreement` or `expected`. A vote of `null` is an abstention, and needs neither."""

    voter: _Name = Field(min_length=1)
    vote: Label | None
    agreement: _Share | None = Field(
        None, description="The share expected to agree. The rest is spread evenly over the other labels."
    )
    expected: dict[str, _Share] | None = Field(
        None, description="The share expected for each label. Of two labels, one is enough."
    )


class Item(_Part):
    """One question. Its voters need not be those of the other items."""

    ref: Ref | None = Field(None, description="Your own reference for the item.")
    votes: list[StatedVote] = Field(min_length=1)


class AggregateRequest(_Part):
    """Votes with stated beliefs."""

    labels: list[Label] = Field(
        min_length=2, max_length=MAX_CLASSES, description="Every possible answer. A tie goes to the first."
    )
    items: list[Item] = Field(min_length=1)


@dataclass(frozen=True)
class AggregateReply:
    """One decision for each item, in order, by the surprisingly popular rule. All of them are on disk."""

    model: None
    version: None
    decisions: list[Decision]
