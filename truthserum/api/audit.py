"""Records, outcomes and scorecards, as the server and the client share them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator
from pydantic_core import PydanticCustomError

from truthserum.api.messages import ModelName, Ref, RequestPart, Reviewer
from truthserum.decisions.calls import Asking
from truthserum.decisions.explanation import Explanation
from truthserum.decisions.reply import Decision
from truthserum.measures.figures import Estimate
from truthserum.measures.groups import GroupComparison
from truthserum.measures.objective import Objective
from truthserum.measures.shares import Difference, Shares
from truthserum.rules import Policy

Kind = Literal["predict", "aggregate"]
Period = Literal["hour", "day", "week", "month"]
Drawn = Literal["referred", "spot_check"]
Promise = Literal["holding", "broken", "unclear"]


@dataclass(frozen=True)
class ReportedOutcome:
    """`label` is null for an undo. `drawn` says why the review queue asked for it, if it did."""

    label: str | None
    time: datetime
    key_name: str | None
    reviewer: str | None = None
    drawn: Drawn | None = None


@dataclass(kw_only=True)
class Record(Explanation, Decision):
    """A decision as it was served, with its input, its explanation and its outcome.

    Where a jury was asked, `asking` has each call, and `input` has their votes beside what the caller sent.
    """

    kind: Kind
    time: datetime
    model: str | None
    version: int | None
    bundle_hash: str | None
    key_name: str | None
    input: dict[str, Any]
    outcome: str | None
    outcome_time: datetime | None
    outcome_history: list[ReportedOutcome] = field(default_factory=list)  # oldest first
    asking: Asking | None = None
    trial: bool = False  # it was asked of a staged version


@dataclass(frozen=True)
class RecordPage:
    """Newest first. Send `next_cursor` as `cursor`, with the same filters, until it is null."""

    decisions: list[Record]
    next_cursor: str | None


@dataclass(frozen=True)
class ReviewReply:
    """What to label next, in this order. `referred` counts all referred decisions that have no outcome."""

    decisions: list[Record]
    referred: int


class Outcome(RequestPart):
    """The true label of the decision with this `id`, or of the decisions of this `model` with this `ref`.

    A ref means its newest decision, and the earlier ones that have no outcome of their own.
    """

    id: str | None = None
    model: ModelName | None = None
    ref: Ref | None = None
    key_name: str | None = Field(None, description="Whose ref it is, where several API keys have used it.")
    label: str | StrictBool | StrictInt | StrictFloat
    reviewer: Reviewer | None = Field(None, description="The person who gave it, as named to `/review`.")

    @model_validator(mode="after")
    def _names_decisions(self) -> Self:
        if [self.model is None, self.ref is None] != [self.id is not None] * 2:
            raise PydanticCustomError("no_decision", "Needs either `id`, or both `model` and `ref`")
        return self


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
    """`overturned` counts all decisions; `fixed` and `broken` those that have an outcome."""

    accuracy: float | None
    overturned: int
    fixed: int
    broken: int


@dataclass(frozen=True)
class Drift:
    """`disagreement` and `inputs` are population stability indices against training, on `rows` decisions.

    A shift is named only where its index is over 0.25, and is more than so few rows would give by chance.
    """

    rows: int
    disagreement: float
    inputs: dict[str, float]
    unanimous_share: float
    training_unanimous_share: float
    shifted_inputs: list[str] = field(default_factory=list)  # the largest shift first
    disagreement_shifted: bool = False
    too_few: bool = False  # so that even a great shift may not be named


@dataclass(frozen=True)
class ClassScore:
    """A rate is null where the outcomes cannot estimate it."""

    outcomes: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class ScoreChange:
    """A score's figures less those of the period before it, or for a total, of the version before."""

    score: Estimate
    shares: dict[str, Estimate]
    mean_grade: Estimate | None


@dataclass(frozen=True)
class Score:
    """The decisions made from `since` until just before `until`. `accuracy` is that of their `label`.

    `score` is by the model's objective, beside that of the best constant answer, `constant_label`. Figures
    estimate all of these decisions. Where the outcomes cannot, they are null, and `reason` says why.
    """

    since: datetime
    until: datetime
    decisions: int
    outcomes: int
    outcome_share: float
    accuracy: float | None
    rules: dict[Policy, RuleScore]
    drift: Drift | None
    score: float | None = None
    constant_label: str | None = None
    constant_score: float | None = None
    classes: dict[str, ClassScore] = field(default_factory=dict)
    referred_share: float = 0.0
    unreferred_error: float | None = None
    accuracy_interval: Estimate | None = None
    score_interval: Estimate | None = None
    unreferred_error_interval: Estimate | None = None
    promise: Promise | None = None  # whether that interval lies under the version's `max_error`
    shares: dict[str, Estimate] | None = None  # of the true labels
    mean_grade: Estimate | None = None  # only with the objective `distance`
    change: ScoreChange | None = None
    reason: str | None = None
    assumed_share: float = 0.0  # the decisions with no outcome, of which reported ones are taken as typical
    outcomes_until: datetime | None = None  # no outcome stands for the decisions from then on


@dataclass(frozen=True)
class VersionScore:
    """`periods` are newest first, and leave out those with no decision."""

    version: int
    bundle_hash: str
    held_out_accuracy: dict[Policy, float]
    total: Score
    periods: list[Score]
    objective: Objective = field(default_factory=Objective)
    held_out_score: float | None = None
    by: GroupComparison | None = None
    groups: dict[str, Shares] | None = None  # the true shares of the groups of `by`
    differences: list[Difference] | None = None  # between each two of them
    max_error: float | None = None
    trial: bool = False  # all of its decisions were asked of it while it was staged


@dataclass(frozen=True)
class Scorecard:
    """How each version that has made a decision is doing, newest first."""

    model: str
    period: Period
    versions: list[VersionScore]
