"""Records, outcomes and scorecards, as the server and the client share them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field, StrictBool, StrictFloat, StrictInt

from truthserum.api.messages import RequestPart
from truthserum.decisions.explanation import Explanation
from truthserum.decisions.reply import Decision
from truthserum.rules import Policy

Kind = Literal["predict", "aggregate"]
Period = Literal["day", "week", "month"]


@dataclass(kw_only=True)
class Record(Explanation, Decision):
    """A decision as it was served, with its input, its explanation and its outcome."""

    kind: Kind
    time: datetime
    model: str | None
    version: int | None
    bundle_hash: str | None
    key_name: str | None
    input: dict[str, Any]
    outcome: str | None
    outcome_time: datetime | None


@dataclass(frozen=True)
class RecordPage:
    """Newest first. Send `next_cursor` as `cursor`, with the same filters, until it is null."""

    decisions: list[Record]
    next_cursor: str | None


class Outcome(RequestPart):
    """The true label of the decision with this id."""

    id: str
    label: str | StrictBool | StrictInt | StrictFloat


class OutcomesRequest(RequestPart):
    """All are recorded or none. A later outcome for a decision corrects the earlier one."""

    outcomes: list[Outcome] = Field(min_length=1, fail_fast=True)


@dataclass(frozen=True)
class OutcomesReply:
    """`corrected` counts those of the `recorded` decisions that had another outcome before."""

    recorded: int
    corrected: int


@dataclass(frozen=True)
class RuleScore:
    """`overturned` counts all decisions; `accuracy`, `fixed` and `broken` those that have an outcome."""

    accuracy: float | None
    overturned: int
    fixed: int
    broken: int


@dataclass(frozen=True)
class Drift:
    """`disagreement` and `inputs` are population stability indices against training, on `rows` decisions."""

    rows: int
    disagreement: float
    inputs: dict[str, float]
    unanimous_share: float
    training_unanimous_share: float


@dataclass(frozen=True)
class Score:
    """The decisions made from `since` until just before `until`. `accuracy` is that of their `label`."""

    since: datetime
    until: datetime
    decisions: int
    outcomes: int
    outcome_share: float
    accuracy: float | None
    rules: dict[Policy, RuleScore]
    drift: Drift | None


@dataclass(frozen=True)
class VersionScore:
    """`periods` are newest first, and leave out those with no decision."""

    version: int
    bundle_hash: str
    held_out_accuracy: dict[Policy, float]
    total: Score
    periods: list[Score]


@dataclass(frozen=True)
class Scorecard:
    """How each version that has made a decision is doing, newest first."""

    model: str
    period: Period
    versions: list[VersionScore]
