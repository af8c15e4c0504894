"""Recorded decisions under the column names of `truthserum predict`."""

from collections.abc import Mapping, Sequence
from typing import Any

from truthserum.decisions.columns import output_types
from truthserum.rules import RULES


def decision_types(classes: Sequence[str]) -> dict[str, type]:
    return {"id": str, **output_types(classes)}


def decision_columns(decisions: Sequence[Mapping[str, Any]], classes: Sequence[str]) -> dict[str, list[Any]]:
    """The columns of `decision_types`, from parsed JSON. A part that does not apply is None."""

    def part(name: str, field: str) -> list[Any]:
        return [decision[name] and decision[name][field] for decision in decisions]

    columns = {
        name: [decision[name] for decision in decisions]
        for name in ("id", "label", "confidence", "overturned")
    }
    columns |= {name: part(name, "label") for name in ("verdict", "majority", *RULES)}
    columns |= {f"{rule}_proposed": part(rule, "proposed") for rule in RULES}
    probabilities = part("verdict", "probabilities")
    return columns | {f"p_{label}": [row and row.get(label) for row in probabilities] for label in classes}
