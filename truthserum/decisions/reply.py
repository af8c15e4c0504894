"""A decision's reply: its fields, and their values for some rows as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from truthserum.decisions.batch import Decisions
from truthserum.decisions.ids import new_ids
from truthserum.encoding.rows import RowWarning
from truthserum.rules import RULES, Overturner, Policy, Rule, RuleAnswers
from truthserum.rules.definition import ByClass, named

Replies = dict[str, Any]
"""The fields of `Decision` in their order, each as a column that `json_rows` takes."""

_RULE_FIELDS = {rule: [field.name for field in fields(RULES[rule].answer)] for rule in RULES}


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


def replies_of(
    decisions: Decisions,
    classes: Sequence[str],
    *,
    refs: Sequence[str | None] | None = None,
    warnings: Sequence[tuple[RowWarning, ...]] | None = None,
) -> Replies:
    """Each row gets a new id, and they rise in time."""
    count, rows, classes = decisions.evidence.count, len(decisions), tuple(classes)
    by_policy = decisions.labels_by_policy
    positions = np.array(list(by_policy.values()))
    labels = dict(zip(by_policy, named(positions, classes), strict=True))
    overturns = positions != count.majority
    verdict, probabilities = None, decisions.probabilities
    if "verdict" in labels:
        by_class = None if probabilities is None else ByClass(probabilities, classes)
        verdict = {"label": labels["verdict"], "probabilities": by_class}
    return {
        "id": new_ids(rows),
        "ref": [None] * rows if refs is None else list(refs),
        "label": labels[decisions.policy],
        "confidence": decisions.confidence,
        "decided_by": decisions.policy,
        "overturned": by_policy[decisions.policy] != count.majority,
        "overturned_by": [tuple(compress(labels, row)) for row in overturns.T.tolist()],
        "verdict": verdict,
        "majority": {"label": labels["majority"], "tie": count.tie},
        **{rule: _of_rule(decisions, rule, labels, classes) for rule in RULES},
        "warnings": [()] * rows if warnings is None else list(warnings),
        "referred": decisions.referred,
        "reasons": None,
        "support": decisions.support,
        "asked": None,
        "cost": None,
    }


def read_reply(text: bytes | str) -> Decision:
    """From its JSON. A field that an earlier release did not serve has its default."""
    return _adapter().validate_json(text)


@cache
def _adapter() -> TypeAdapter[Decision]:
    return TypeAdapter(Decision)


def _of_rule(
    decisions: Decisions, rule: Rule, labels: dict[Policy, list[str]], classes: tuple[str, ...]
) -> dict[str, Any] | None:
    if rule not in labels:
        return None
    evidence = decisions.evidence
    details = RULES[rule].details(evidence.count, evidence.findings[rule], classes)
    columns = [labels[rule], named(decisions.rulings[rule].proposed, classes), *details]
    return dict(zip(_RULE_FIELDS[rule], columns, strict=True))
