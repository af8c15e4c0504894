"""How well a model did on labelled rows: all that the report, `train` and `evaluate` show.

Shares run from 0 to 1. The size grows with the voters and the classes, but not with the rows.
"""

from truthserum.frozen import FrozenModel
from truthserum.measures.objective import Objective
from truthserum.rules import Policy, Rule

SIGNIFICANCE = 0.05
"""The chance allowed for calling a difference real, over all the rules tested, when there is none."""


class Estimate(FrozenModel):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Change(FrozenModel):
    """Rows that the baseline had wrong and the other answers have right, and the reverse."""

    fixed: int
    broken: int


class Comparison(Change):
    """Answers against a baseline, such as the majority. `overturned` includes rows that both have wrong."""

    overturned: int
    gain: Estimate  # by the objective: in accuracy, or in cost saved for each row
    p_value: float  # paired and two-sided; in accuracy, McNemar's exact test
    adjusted_p_value: float  # Holm's correction for the rules tested together

    @property
    def better(self) -> bool:
        return self.adjusted_p_value < SIGNIFICANCE and self.gain.value > 0

    @property
    def worse(self) -> bool:
        return self.adjusted_p_value < SIGNIFICANCE and self.gain.value < 0


class Scores(FrozenModel):
    """Only what gives probabilities has a log loss. The majority's is that of the voters' mean."""

    score: Estimate  # by the objective
    accuracy: Estimate
    macro_f1: Estimate
    log_loss: Estimate | None


class RuleFigures(Scores):
    against_majority: Comparison | None  # None for the majority itself


class VoterFigures(FrozenModel):
    """A voter is scored on the rows where it voted, and has no scores if there are none."""

    name: str
    voted: int
    right: int
    scores: Scores | None


class Subset(FrozenModel):
    """Some of the rows, and how many of them each rule has right."""

    rows: int
    right: dict[Policy, int]


class SurpriseBin(FrozenModel):
    """The surprisingly popular rule's proposals against the majority, with a surprise in (low, high]."""

    low: float
    high: float
    all_rows: Change
    high_disagreement: Change


class CalibrationBin(FrozenModel):
    """Rows whose served label had about the same confidence, and how often that label was right."""

    rows: int
    confidence: float
    accuracy: Estimate


class Confusion(FrozenModel):
    """`counts[true][answered]` for the commonest classes. With `pooled`, a last entry holds all others."""

    classes: list[str]
    pooled: bool
    counts: list[list[int]]


class Agreement(FrozenModel):
    """For the best voters: the share of rows on which two voted alike, of those where both voted."""

    voters: list[str]
    shares: list[list[float | None]]


class Constant(FrozenModel):
    """The class that is best by the objective if it is always answered."""

    label: str
    score: float


class ClassFigures(FrozenModel):
    """Precision and recall are the served label's. The other two rank the rows by the class's probability."""

    label: str
    rows: int
    decided: int
    precision: Estimate | None  # None where it was never decided
    recall: Estimate | None  # None where it has no rows
    roc_auc: float | None
    average_precision: float | None
    against_majority: Change | None = None  # on this class's rows


class Curve(FrozenModel):
    """What is found by picking a growing share of the rows, those likeliest to be `label` first."""

    label: str
    share: float  # of the rows that are `label`, so that the lift is precision / share
    picked: list[float]
    precision: list[float]
    recall: list[float]


class ErrorCurve(FrozenModel):
    """The error on the rest as a growing share of the rows is referred, the least sure first."""

    referred: list[float]
    error: list[float]


class ReferredLabel(FrozenModel):
    """The rows that were served this label: how many, how many were referred, and the errors in the rest."""

    label: str
    decided: int
    referred: int
    wrong: int


class ReferralFigures(FrozenModel):
    """`error` is that on the rest. The rows that chose the limit cannot measure it, and give None."""

    referred: Estimate
    error: Estimate | None
    score: Estimate | None = None  # of the rest, by the objective
    labels: list[ReferredLabel] = []  # the most referred first


class Figures(FrozenModel):
    rows: int
    groups: int | None = None  # where rows are not independent, how many observations they count as
    in_time: bool = False  # each row is later than all that were learned from for it
    unseen_rows: int  # their label is no class of the model, so every answer is wrong
    objective: Objective = Objective()
    policy: Policy
    constant: Constant
    rules: dict[Policy, RuleFigures]
    proposals: dict[Rule, RuleFigures]  # the rules without their guards
    voters: list[VoterFigures]
    best_voter: str  # the one with the most rows right
    oracle: Estimate  # the share of rows on which some voter is right
    commonest_class: Estimate  # the accuracy of always answering it
    high_disagreement: Subset
    low_disagreement: Subset
    ties: Subset
    surprise: list[SurpriseBin]
    calibration: list[CalibrationBin]  # empty with no confidence
    confusion: Confusion  # of the policy's labels
    agreement: Agreement
    classes: list[ClassFigures] = []
    curves: list[Curve] = []  # of the rarest classes
    error_curve: ErrorCurve | None = None
    referral: ReferralFigures | None = None

    @property
    def served(self) -> RuleFigures:
        return self.rules[self.policy]
