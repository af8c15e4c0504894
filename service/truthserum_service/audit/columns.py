"""Recorded decisions under the column names of `truthserum predict`."""

from collections.abc import Mapping, Sequence
from typing import Any

from truthserum.decisions.columns import output_columns, output_types


def decision_types(classes: Sequence[str], *, refers: bool = False) -> dict[str, type]:
    return {"id": str, **output_types(classes, refers=refers)}


def decision_columns(
    decisions: Sequence[Mapping[str, Any]], classes: Sequence[str], *, refers: bool = False
) -> dict[str, list[Any]]:
    """The columns of `decision_types`, from parsed JSON."""
    ids = [decision["id"] for decision in decisions]
    return {"id": ids, **output_columns(decisions, classes, refers=refers)}
