"""The user's own voters: models from elsewhere, and columns of probabilities. They vote before the panel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Floats
from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.schema import Schema
from truthserum.inference.graphs import Graph, PanelInput

INPUT_TYPES: dict[str, type] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
    "tensor(string)": np.object_,
}


class OwnVoters:
    """A voter abstains on a row that it cannot answer, and its probabilities there are all zero."""

    def __init__(self, voters: Mapping[str, OwnGraph], schema: Schema, files: Mapping[str, bytes]) -> None:
        self._voters = [(voter, voter.file and Graph(files[voter.file])) for voter in voters.values()]
        self._numbers, self._words = schema.passed_as("number"), schema.passed_as("word")
        self._classes = len(schema.classes)

    def added_to(self, inputs: PanelInput) -> PanelInput:
        """Their probabilities follow those of the columns' heads."""
        if not self._voters:
            return inputs
        columns = dict(zip([*self._numbers, *self._words], [*inputs.numbers.T, *inputs.words.T], strict=True))
        own = np.zeros((len(inputs), len(self._voters), self._classes), dtype=np.float32)
        for position, (voter, graph) in enumerate(self._voters):
            cells = {name: columns[column] for name, column in voter.inputs.items()}
            if graph:
                own[:, position, voter.classes] = run_own_graph(graph, voter, cells)
            else:
                own[:, position] = self._from_scores(np.column_stack(list(cells.values())), voter)
        own[~np.isfinite(own).all(axis=2)] = 0
        totals = own.sum(axis=2, keepdims=True)
        own /= np.where(totals > 0, totals, 1)
        return replace(
            inputs, column_probabilities=np.concatenate([inputs.column_probabilities, own], axis=1)
        )

    def _from_scores(self, scores: Floats, voter: OwnGraph) -> Floats:
        """What the scores leave is spread evenly over the classes that have none."""
        given = np.full((len(scores), self._classes), np.nan)
        given[:, voter.classes] = np.nan_to_num(scores) if voter.blank_score_is_zero else scores
        absent = np.isnan(given)
        left = (1 - np.nansum(given, axis=1, keepdims=True)).clip(min=0)
        probabilities = np.where(absent, left / absent.sum(axis=1, keepdims=True).clip(min=1), given)
        return np.where(np.isnan(scores).all(axis=1, keepdims=True), 0, probabilities)


def run_own_graph(graph: Graph, voter: OwnGraph, cells: Mapping[str, NDArray[Any]]) -> Floats:
    """(rows, the voter's classes), with NaN on each row that the graph refuses."""
    rows = len(next(iter(cells.values())))
    try:
        (found,) = graph.run([voter.output or ""], {name: _fed(graph, name, cells[name]) for name in cells})
        return found.reshape(rows, len(voter.classes))
    # onnxruntime's errors share no base class.
    except Exception:
        if rows <= 1:
            return np.full((rows, len(voter.classes)), np.nan)
    halves = slice(rows // 2), slice(rows // 2, None)
    parts = [{name: column[half] for name, column in cells.items()} for half in halves]
    return np.concatenate([run_own_graph(graph, voter, part) for part in parts])


def _fed(graph: Graph, name: str, cells: NDArray[Any]) -> NDArray[Any]:
    """Raises FloatingPointError where a blank would have to be an integer."""
    declared = graph.inputs[name]
    with np.errstate(invalid="raise"):
        typed: NDArray[Any] = cells.astype(INPUT_TYPES[declared.type])
    return typed if len(declared.shape) == 1 else typed[:, None]
