"""What the store keeps of a bundle, so that scorecards and exports outlive it."""

from pydantic import BaseModel

from truthserum.bundles.manifest import Manifest
from truthserum.features.profile import Profile
from truthserum.features.schema import Schema
from truthserum.rules import Policy


class Training(BaseModel):
    table_schema: Schema
    profile: Profile
    held_out_accuracy: dict[Policy, float]

    @classmethod
    def of(cls, manifest: Manifest) -> "Training":
        rules = {} if manifest.figures is None else manifest.figures.rules
        return cls(
            table_schema=manifest.table_schema,
            profile=manifest.profile,
            held_out_accuracy={rule: figures.accuracy.value for rule, figures in rules.items()},
        )
