"""What made some decisions, and what the store keeps of its bundle so that records outlive it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Literal

import orjson
from pydantic import BaseModel

from truthserum.api.audit import Kind
from truthserum.bundles.manifest import Manifest
from truthserum.encoding.profile import Profile
from truthserum.encoding.schema import Schema
from truthserum.measures.objective import Objective
from truthserum.rules import Policy


class Training(BaseModel):
    """The fields with defaults are not in a source of format 1, nor `max_error` in one of format 2."""

    table_schema: Schema
    profile: Profile
    held_out_accuracy: dict[Policy, float]
    objective: Objective = Objective()
    held_out_score: float | None = None
    voters: list[str] = []
    max_error: float | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> "Training":
        rules = {} if manifest.figures is None else manifest.figures.rules
        return cls(
            table_schema=manifest.table_schema,
            profile=manifest.profile,
            held_out_accuracy={rule: figures.accuracy.value for rule, figures in rules.items()},
            objective=manifest.objective,
            held_out_score=rules[manifest.policy].score.value if rules else None,
            # A replica that still writes format 2 must arrive at the template that this source gives.
            voters=[voter.name for voter in manifest.voters if manifest.format_version > 1],
            max_error=None if manifest.referral is None else manifest.referral.max_error,
        )


@dataclass(frozen=True)
class Source:
    """One bundle, or for `aggregate` none. `training` is `Training` as JSON.

    What a bundle decides while it is staged has a source of its own, of the kind `trial`.
    """

    kind: Kind | Literal["trial"]
    model: str | None = None
    version: int | None = None
    bundle_hash: str | None = None
    training: str | None = field(default=None, repr=False, compare=False)

    @property
    def trial(self) -> bool:
        return self.kind == "trial"

    @cached_property
    def key(self) -> int:
        """Every replica arrives at the same key without asking the store."""
        digest = sha256(orjson.dumps([self.kind, self.model, self.version, self.bundle_hash])).digest()
        return int.from_bytes(digest[:8], signed=True)

    @cached_property
    def trained(self) -> Training:
        """Only for a source that is a bundle."""
        return _parsed(self.training or "")


@lru_cache(maxsize=64)
def _parsed(training: str) -> Training:
    return Training.model_validate_json(training)
