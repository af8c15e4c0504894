"""How well a model did on labelled rows: all that the report, `train` and `evaluate` show.

Shares and gains run from 0 to 1. The size grows with the voters, but not with the rows or classes.
"""

from pydantic import BaseModel, ConfigDict

from truthserum.rules import Policy, Rule

SIGNIFICANCE = 0.05
"""The chance allowed for calling a difference real, over all the rules tested, when there is none."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(_Part):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Change(_Part):
    """Rows that the majority had wrong and a rule has right, and the reverse."""

    fixed: int
    broken: int


class Comparison(Change):
    """A rule against the majority. `overturned` also counts rows that both have wrong."""

    overturned: int
    gain: Estimate
    p_value: float  # McNemar's exact test, two-sided
    adjusted_p_value: float  # Holm's correction for the rules tested together

    @property
    def better(self) -> bool:
        return self.adjusted_p_value < SIGNIFICANCE and self.fixed > self.broken

    @property
    def worse(self) -> bool:
        return self.adjusted_p_value < SIGNIFICANCE and self.fixed < self.broken


class Scores(_Part):
    """Only what gives probabilities has a log loss. The majority's is that of the voters' mean."""

    accuracy: Estimate
    macro_f1: Estimate
    log_loss: Estimate | None


class RuleFigures(Scores):
    against_majority: Comparison | None  # None for the majority itself


class VoterFigures(_Part):
    """A voter is scored on the rows where it voted, and has no scores if there are none."""

    name: str
    voted: int
    right: int
    scores: Scores | None


class Subset(_Part):
    """Some of the rows, and how many of them each rule has right."""

    rows: int
    right: dict[Policy, int]


class SurpriseBin(_Part):
    """The surprisingly popular rule's proposals against the majority, with a surprise in (low, high]."""

    low: float
    high: float
    all_rows: Change
    high_disagreement: Change


class CalibrationBin(_Part):
    """Rows on which the verdict was about as sure."""

    rows: int
    confidence: float
    accuracy: Estimate


class Confusion(_Part):
    """`counts[true][answered]` for the commonest classes. With `pooled`, a last entry holds all others."""

    classes: list[str]
    pooled: bool
    counts: list[list[int]]


class Agreement(_Part):
    """For the best voters: the share of rows on which two voted alike, of those where both voted."""

    voters: list[str]
    shares: list[list[float | None]]


class Figures(_Part):
    rows: int
    unseen_rows: int  # their label is no class of the model, so every answer is wrong
    policy: Policy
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
    calibration: list[CalibrationBin]  # empty with no verdict
    confusion: Confusion  # of the policy's labels
    agreement: Agreement
