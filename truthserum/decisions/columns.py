"""Decisions as named columns: the output of `predict`, `audit export` and the Open Inference Protocol."""

from collections.abc import Sequence
from typing import Any

from truthserum.rules import POLICIES, RULES

_Column = tuple[type, tuple[str, ...]]
"""The type of a column's values, and the keys that lead to one in a decision's JSON."""


def _columns(classes: Sequence[str]) -> dict[str, _Column]:
    return {
        "label": (str, ("label",)),
        "confidence": (float, ("confidence",)),
        "overturned": (bool, ("overturned",)),
        **{policy: (str, (policy, "label")) for policy in POLICIES},
        **{f"{rule}_proposed": (str, (rule, "proposed")) for rule in RULES},
        **{f"p_{label}": (float, ("verdict", "probabilities", label)) for label in classes},
        "referred": (bool, ("referred",)),
        "support": (float, ("support",)),
    }


def output_types(classes: Sequence[str]) -> dict[str, type]:
    """Each column's name and the type of its values, in order."""
    return {name: kind for name, (kind, _) in _columns(classes).items()}


def output_columns(decisions: Sequence[Any], classes: Sequence[str]) -> dict[str, list[Any]]:
    """From Decisions or their parsed JSON. A part that does not apply is None."""
    columns = {}
    for name, (_, keys) in _columns(classes).items():
        values = list(decisions)
        for key in keys:
            values = [_part(value, key) for value in values]
        columns[name] = values
    return columns


def _part(whole: Any, key: str) -> Any:
    return whole.get(key) if isinstance(whole, dict) else whole and getattr(whole, key)
