"""What a user can choose about training."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from truthserum.bundles.manifest import Setting
from truthserum.measures.objective import Objective
from truthserum.rules import Policy
from truthserum_training.cascade.settings import CascadeSettings
from truthserum_training.own_voters.voter import OwnVoter
from truthserum_training.panel.members import Member, Panel
from truthserum_training.semi_supervised.settings import NetworkOptions, SemiSupervised


@dataclass(frozen=True, kw_only=True)
class Options:
    panel: Panel | Sequence[Member] = "default"
    own_voters: Sequence[OwnVoter] = ()
    policy: Policy | None = None  # by default the verdict
    objective: Objective = field(default_factory=Objective)
    max_error: float | None = None  # with it, unsure decisions are referred
    cascade: CascadeSettings | None = None
    as_published: bool = False
    semi_supervised: SemiSupervised | None = None
    networks: NetworkOptions = field(default_factory=NetworkOptions)
    seed: int = 0
    settings: list[Setting] | None = None  # the flags behind these options, for the manifest
    jobs: int = 1  # as joblib counts them: -1 is every core
