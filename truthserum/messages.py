"""Requests and replies of the HTTP API, shared by the server and the client."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, StrictBool, StrictFloat, StrictInt

from truthserum.decision import Decision
from truthserum.errors import Detail
from truthserum.explanation import Explanation
from truthserum.figures import Figures
from truthserum.repository import NAME_PATTERN
from truthserum.rules import Policy
from truthserum.schema import Schema

LAST_VERSION = 999_999_999

ModelName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Version = Annotated[int, Field(ge=1, le=LAST_VERSION)]
# PostgreSQL can neither store a NUL in text nor index a long one.
Ref = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$")]
# Only checked, since validating a dict would copy it.
_Row = InstanceOf[dict[str, Any]]
Kind = Literal["predict", "aggregate"]
Period = Literal["day", "week", "month"]


class PredictRequest(BaseModel):
    """Rows to decide. A cell of `null` is missing; keys that the model does not use are only recorded."""

    model_config = ConfigDict(extra="forbid", strict=True)

    model: ModelName | None = Field(None, description="Optional with one model, or with a default.")
    version: Version | None = Field(None, description="By default the pinned version, or else the newest.")
    rows: list[_Row] = Field(min_length=1, description="One object a row, by column name.")
    refs: list[Ref | None] | None = Field(None, description="Your own reference for each row.")


@dataclass(frozen=True)
class PredictReply:
    """One decision for each row, in order. All of them are on disk."""

    model: str
    version: int
    decisions: list[Decision]


@dataclass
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


class Outcome(BaseModel):
    """The true label of the decision with this id."""

    model_config = ConfigDict(extra="forbid")

    id: str
    label: str | StrictBool | StrictInt | StrictFloat


class OutcomesRequest(BaseModel):
    """All are recorded or none. A later outcome for a decision corrects the earlier one."""

    model_config = ConfigDict(extra="forbid")

    outcomes: list[Outcome] = Field(min_length=1)


@dataclass(frozen=True)
class OutcomesReply:
    """`corrected` counts those of the `recorded` decisions that had another outcome before."""

    recorded: int
    corrected: int


@dataclass(frozen=True)
class ModelSummary:
    """A model, and the version of it that is served."""

    name: str
    version: int
    versions: list[int]
    pinned: bool
    bundle_hash: str
    created: datetime
    classes: list[str]
    policy: Policy


@dataclass(frozen=True)
class BrokenBundle:
    """Why a model's pinned or newest version is not served."""

    name: str
    version: int | None
    error: str


@dataclass(frozen=True)
class ModelList:
    models: list[ModelSummary]
    broken: list[BrokenBundle]


@dataclass(frozen=True)
class ModelDetail(ModelSummary):
    """`example` is a row that the model takes; `figures` were measured on held-out rows."""

    schema: Schema
    example: dict[str, Any]
    voters: list[str]
    figures: Figures | None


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


@dataclass(frozen=True)
class Health:
    status: Literal["live", "ready"]


@dataclass(frozen=True)
class ErrorReply:
    """One sentence, a stable word to branch on, and where each fault lies."""

    error: str
    code: str
    details: list[Detail]
