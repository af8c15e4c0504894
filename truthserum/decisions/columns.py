"""Decisions as named columns: the output of `predict`, and of the Open Inference Protocol."""

from collections.abc import Sequence
from typing import Any

from truthserum.decisions.batch import Decisions
from truthserum.decisions.reply import named
from truthserum.rules import RULES

_FIXED: dict[str, type] = {
    "label": str,
    "confidence": float,
    "overturned": bool,
    "verdict": str,
    "majority": str,
    **dict.fromkeys(RULES, str),
    **{f"{rule}_proposed": str for rule in RULES},
}


def output_types(classes: Sequence[str]) -> dict[str, type]:
    """Each column's name and the type of its values, in order."""
    return _FIXED | {f"p_{label}": float for label in classes}


def output_columns(decisions: Decisions, classes: Sequence[str]) -> dict[str, list[Any]]:
    """The columns of `output_types`. A part that does not apply is None in every row."""
    columns: dict[str, list[Any]] = {name: [None] * len(decisions) for name in output_types(classes)}
    columns["label"] = named(decisions.label, classes)
    columns["overturned"] = (decisions.label != decisions.evidence.count.majority).tolist()
    for policy, labels in decisions.labels_by_policy.items():
        columns[policy] = named(labels, classes)
    for rule, ruling in decisions.rulings.items():
        columns[f"{rule}_proposed"] = named(ruling.proposed, classes)
    if (confidence := decisions.confidence) is not None:
        columns["confidence"] = confidence.tolist()
    if decisions.verdict is not None:
        for label, probabilities in zip(classes, decisions.verdict.probabilities.T.tolist(), strict=True):
            columns[f"p_{label}"] = probabilities
    return columns
