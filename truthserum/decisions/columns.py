"""Decisions as named columns: the output of `predict`, `audit export` and the Open Inference Protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truthserum.decisions.reply import Replies
from truthserum.rules import POLICIES, RULES
from truthserum.rules.definition import ByClass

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


def output_columns(decisions: Sequence[Mapping[str, Any]], classes: Sequence[str]) -> dict[str, list[Any]]:
    """From the parsed JSON of decisions. A part that does not apply is None."""
    columns = {}
    for name, (_, keys) in _columns(classes).items():
        values: list[Any] = list(decisions)
        for key in keys:
            values = [value and value.get(key) for value in values]
        columns[name] = values
    return columns


def reply_columns(replies: Replies, classes: Sequence[str]) -> dict[str, list[Any]]:
    """The same columns, from replies that were never JSON."""
    columns = {}
    for name, (_, keys) in _columns(classes).items():
        part: Any = replies
        for key in keys:
            part = (
                part.values[:, part.classes.index(key)] if isinstance(part, ByClass) else part and part[key]
            )
        columns[name] = (
            part.tolist() if isinstance(part, np.ndarray) else list(part or [None] * len(replies["id"]))
        )
    return columns
