"""One row's answers, as served and recorded.

None of these is frozen: a server makes six for each row, and frozen ones take three times as long to make.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any

import numpy as np

from truthserum.decisions.batch import Decisions
from truthserum.decisions.ids import new_ids
from truthserum.encoding.rows import RowWarning
from truthserum.rules import RULES, Overturner, Policy, Rule, RuleAnswers
from truthserum.rules.definition import by_class, named


@dataclass
class VerdictAnswer:
    """The recommended label, with calibrated probabilities, which are null if no true labels back them."""

    label: str
    probabilities: dict[str, float] | None


@dataclass
class MajorityAnswer:
    """The label with most votes. A tie goes to the higher mean probability, then to the first class."""

    label: str
    tie: bool


@dataclass
class Reason:
    """One input column's part in the verdict's log-odds of the decision's label."""

    column: str
    value: Any
    contribution: float


@dataclass(kw_only=True)
class Reasons:
    """Every column's reason, the strongest for `label` first. They add up to `log_odds` less `baseline`.

    Both are the verdict's log-odds of `label`: for the row itself, and on average for the baseline's rows.
    """

    label: str
    log_odds: float
    baseline: float
    reasons: list[Reason]


@dataclass(kw_only=True)
class _Answers:
    """The fields of a decision that come before the rules'."""

    id: str
    ref: str | None
    label: str
    confidence: float | None
    decided_by: Policy
    overturned: bool
    overturned_by: list[Overturner]
    verdict: VerdictAnswer | None
    majority: MajorityAnswer


@dataclass(kw_only=True)
class Decision(RuleAnswers, _Answers):
    """One row's answers. A part that does not apply is null.

    `support` is the label's share of the votes, weighted by trust: it ranks rows, and is no probability.
    `asked` lists the voters of a jury file that were called, and `cost` is what they cost in dollars.
    """

    warnings: tuple[RowWarning, ...]
    referred: bool = False
    reasons: list[Reason] | None = None
    support: float | None = None
    asked: list[str] | None = None
    cost: float | None = None


def spell_out(
    decisions: Decisions,
    classes: Sequence[str],
    *,
    refs: Iterable[str | None] | None = None,
    warnings: Iterable[tuple[RowWarning, ...]] | None = None,
) -> list[Decision]:
    """One Decision for each row, each with a new time-ordered id."""
    count, confidence, label = decisions.evidence.count, decisions.confidence, decisions.label
    answers = decisions.labels_by_policy
    overturns = np.not_equal(list(answers.values()), count.majority).T.tolist()
    fields: dict[str, Iterable[Any]] = {
        "id": new_ids(len(decisions)),
        "ref": repeat(None) if refs is None else refs,
        "label": named(label, classes),
        "confidence": repeat(None) if confidence is None else confidence.tolist(),
        "decided_by": repeat(decisions.policy),
        "overturned": (label != count.majority).tolist(),
        "overturned_by": [list(compress(answers, row)) for row in overturns],
        "verdict": _verdict_answers(decisions, classes),
        "majority": map(MajorityAnswer, named(count.majority, classes), count.tie.tolist()),
        **{rule: _rule_answers(decisions, rule, classes) for rule in RULES},
        "warnings": repeat(()) if warnings is None else warnings,
        "referred": decisions.referred.tolist(),
        "support": decisions.support.tolist(),
    }
    return [Decision(**dict(zip(fields, row, strict=True))) for row in zip(*fields.values(), strict=False)]


def _verdict_answers(decisions: Decisions, classes: Sequence[str]) -> Iterable[VerdictAnswer | None]:
    if (verdict := decisions.verdict) is None:
        return repeat(None)
    probabilities = by_class(verdict.probabilities, classes) if verdict.calibrated else repeat(None)
    return map(VerdictAnswer, named(verdict.label, classes), probabilities)


def _rule_answers(decisions: Decisions, rule: Rule, classes: Sequence[str]) -> Iterable[Any]:
    if (ruling := decisions.rulings.get(rule)) is None:
        return repeat(None)
    definition, evidence = RULES[rule], decisions.evidence
    details = definition.details(evidence.count, evidence.findings[rule], classes)
    return map(definition.answer, named(ruling.label, classes), named(ruling.proposed, classes), *details)
