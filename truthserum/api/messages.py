"""Requests and replies of the HTTP API, shared by the server and the client."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator
from pydantic_core import PydanticCustomError

from truthserum.bundles.repository import NAME_PATTERN
from truthserum.decisions.reply import Decision
from truthserum.encoding.outline import SchemaOutline
from truthserum.encoding.schema import Schema
from truthserum.errors import Detail
from truthserum.measures.figures import Figures
from truthserum.parsing import DateOrder, Mark
from truthserum.rules import Policy

LAST_VERSION = 999_999_999
LONGEST_REF = 256
MAX_KEYS = 100

ModelName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Version = Annotated[int, Field(ge=1, le=LAST_VERSION)]
# PostgreSQL can neither store a NUL in text nor index a long one.
Ref = Annotated[str, Field(max_length=LONGEST_REF, pattern=r"^[^\x00]*$")]
LONGEST_REVIEWER = 64
Reviewer = Annotated[str, Field(min_length=1, max_length=LONGEST_REVIEWER, pattern=r"^[^\x00]*$")]
# Only checked, since validating a dict would copy it.
_Row = InstanceOf[dict[str, Any]]


class RequestPart(BaseModel):
    """An object in a request. Each fault costs memory, so give its lists and dicts `fail_fast=True`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _count_keys(cls, value: Any) -> Any:
        """Each unknown key would be a fault of its own."""
        if isinstance(value, dict) and len(value) > MAX_KEYS:
            raise PydanticCustomError("too_many_keys", "Has too many keys")
        return value


class FileNotation(RequestPart):
    """How the file that the rows come from writes 1,234 and 01/02/2024. Null is as in training."""

    decimal: Mark | None = None
    date_order: DateOrder | None = None


class PredictRequest(RequestPart):
    """Rows to decide. A cell of `null` is missing; keys that the model does not use are only recorded."""

    model: ModelName | None = Field(None, description="Optional with one model, or with a default.")
    version: Version | None = Field(None, description="By default the one that is served.")
    rows: list[_Row] = Field(min_length=1, fail_fast=True, description="One object a row, by column name.")
    refs: list[Ref | None] | None = Field(
        None, fail_fast=True, description="Your own reference for each row."
    )
    reasons: int | None = Field(
        None, ge=0, description="How many of its strongest reasons each decision gets. For up to 100 rows."
    )
    notation: FileNotation | None = Field(
        None, description="For cells copied from a file. They are recorded in a spelling that needs none."
    )


@dataclass(frozen=True)
class CheckReply:
    """The version that would answer. `recorded` says that the Idempotency-Key has its decisions already."""

    model: str
    version: int
    recorded: bool


@dataclass(frozen=True)
class PredictReply:
    """One decision for each row, in order. All of them are on disk."""

    model: str
    version: int
    decisions: list[Decision]


@dataclass(frozen=True)
class VoterStatus:
    """A voter of a jury file. `error` says why it is not being asked, and is null while it answers."""

    name: str
    model: str
    error: str | None


@dataclass(frozen=True)
class ModelSummary:
    """A model, and the version of it that is served. `jury` is null unless it is served with a jury file."""

    name: str
    version: int
    versions: list[int]
    pinned: bool
    bundle_hash: str
    created: datetime
    classes: list[str]
    policy: Policy
    staged: list[int] = field(default_factory=list, kw_only=True)
    jury: list[VoterStatus] | None = field(default=None, kw_only=True)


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
    """`example` is a row that the model takes; `figures` were measured on held-out rows.

    A key without the scope `audit` gets the outline of the schema, and a made-up example.
    """

    schema: Schema | SchemaOutline
    example: dict[str, Any]
    voters: list[str]
    figures: Figures | None


@dataclass(frozen=True)
class Health:
    status: Literal["live", "ready"]


@dataclass(frozen=True)
class ErrorReply:
    """One sentence, a stable word to branch on, and where each fault lies."""

    error: str
    code: str
    details: list[Detail]
