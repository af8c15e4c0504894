"""What a user can choose about training."""

from collections.abc import Sequence
from dataclasses import dataclass

from truthserum.rules import Policy
from truthserum_training.panels import Member, Panel


@dataclass(frozen=True, kw_only=True)
class Options:
    panel: Panel | Sequence[Member] = "default"
    policy: Policy | None = None  # the verdict, or the majority where there are no true labels
    as_published: bool = False
    seed: int = 0
    jobs: int = 1  # as joblib counts them: -1 is every core
