"""`manifest.json`: all that a bundle holds besides its graphs and its report."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from truthserum.bundles.cascade import StoredCascade
from truthserum.bundles.weights import VerdictWeights
from truthserum.encoding.profile import Profile
from truthserum.encoding.schema import Schema
from truthserum.frozen import FrozenModel
from truthserum.measures.figures import Estimate, Figures
from truthserum.measures.jury import JuryFigures
from truthserum.measures.objective import Objective
from truthserum.rules import Policy, Rule
from truthserum.rules.guard import Guard

FORMAT_VERSION = 3

Setting = list[str]
"""A flag of `train` and its values, such as ["--cost", "bad:good=5"]."""


class VoterEntry(FrozenModel):
    """One voter. `rows` is how many rows it learned from, which for a `sampled` voter is not all."""

    name: str
    kind: Literal["fitted", "column", "own", "outside"]
    rows: int
    sampled: bool = False


class OwnGraph(FrozenModel):
    """How one of the user's own voters gets its probabilities. With no `file`, its columns hold them."""

    file: str | None
    inputs: dict[str, str]  # from each of the graph's inputs to its column
    output: str | None
    classes: list[int]  # the class that each of the probabilities is for
    blank_score_is_zero: bool = True  # as in format 2; otherwise its class shares what the others leave


class Graphs(FrozenModel):
    """File names. A column's graph turns its `cell` into `features` and `probabilities` for the panel."""

    columns: dict[str, str]
    voters: dict[str, OwnGraph] = {}
    panel: str
    rules: dict[Rule, str]  # for those that have a graph of their own


class Referral(FrozenModel):
    """Decisions under `smallest_confidence` are referred, so that at most `max_error` of the rest err."""

    max_error: float
    smallest_confidence: float


class Probe(FrozenModel):
    """A row, and the answers that it must get before the bundle is used."""

    row: dict[str, Any]
    votes: list[str | None]
    evidence: dict[Rule, list[float]]  # each rule's term in the verdict, for each class
    probabilities: list[float] | None


class PseudoLabelTrial(FrozenModel):
    """Held-out accuracy of the served label, with pseudo-labels for `rows` unlabeled rows and without."""

    rows: int
    views: int
    settled_by: str
    labels_alone: Estimate
    with_pseudo_labels: Estimate
    gain: Estimate
    kept: bool


class Manifest(FrozenModel):
    """A model trained with no true labels has no switch and no figures."""

    format_version: int = FORMAT_VERSION
    created: datetime
    # BaseModel has a `schema` of its own.
    table_schema: Schema = Field(alias="schema")
    panel: str
    voters: list[VoterEntry]
    policy: Policy
    objective: Objective = Objective()
    referral: Referral | None = None
    as_published: bool
    neighbours: int
    reference_rows: int
    guards: dict[Rule, Guard]
    verdict: VerdictWeights | None
    figures: Figures | None
    jury: JuryFigures | None = None
    cascade: StoredCascade | None = None
    pseudo_labels: PseudoLabelTrial | None = None
    profile: Profile
    notices: list[str]
    duplicate_share: float
    seed: int
    settings: list[Setting] | None = None  # what the next version inherits; None unless `train` recorded it
    libraries: dict[str, str]
    data_hash: str
    graphs: Graphs
    file_hashes: dict[str, str]
    probes: list[Probe]
