"""Recorded decisions under the column names of `truthserum predict`."""

from collections.abc import Mapping, Sequence
from typing import Any

from truthserum.decisions.columns import output_columns, output_types


def decision_types(classes: Sequence[str]) -> dict[str, type]:
    return {"id": str, **output_types(classes)}


def decision_columns(decisions: Sequence[Mapping[str, Any]], classes: Sequence[str]) -> dict[str, list[Any]]:
    """The columns of `decision_types`, from parsed JSON."""
    ids = [decision["id"] for decision in decisions]
    return {"id": ids, **output_columns(decisions, classes)}
