"""The steps of a user's pipeline in ONNX, from the user's own columns.

Numbers stay in float64 as long as scikit-learn keeps them so. An encoder of categories becomes a table of
what it answers for each level, which is right whatever its options are.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from truthserum.arrays import Floats
from truthserum.encoding.schema import Form
from truthserum.errors import ExportError
from truthserum.parsing import shown
from truthserum.parsing.words import spelling_of
from truthserum_training.export.builder import GraphBuilder, integers
from truthserum_training.export.estimators import write_transformer

_SCALERS = (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler)
_MOST_TABLE_CELLS = 25_000_000
UNSEEN_WORD = "a word that no encoder has seen"
_UNSEEN_NUMBER = -987654321.5


@dataclass(frozen=True)
class Column:
    """One column on its way through the steps: one of the user's own, or a `position` in a `value`."""

    form: Form = "number"
    name: str | None = None
    value: str | None = None
    position: int = 0
    imputed: dict[str, Any] = field(default_factory=dict)  # for words: what each is replaced by


class Steps:
    """Writes into one graph, which gets an input for each of the user's columns that some step reads."""

    def __init__(self) -> None:
        self.graph = GraphBuilder()
        self.inputs: dict[str, str] = {}  # by column
        self.refusals: list[str] = []  # each (rows, 1): NaN where scikit-learn would raise an error, else 0

    def apply(self, step: Any, columns: Sequence[Column]) -> list[Column]:
        if isinstance(step, FrozenEstimator):
            return self.apply(step.estimator, columns)
        if step in (None, "passthrough") or (isinstance(step, FunctionTransformer) and step.func is None):
            return list(columns)
        if isinstance(step, Pipeline):
            for _, inner in step.steps:
                columns = self.apply(inner, columns)
            return list(columns)
        if isinstance(step, ColumnTransformer):
            return [
                column
                for name, inner, _ in step.transformers_
                if inner != "drop" and (picked := step._transformer_to_input_indices[name])
                for column in self.apply(inner, [columns[at] for at in picked])
            ]
        if isinstance(step, SimpleImputer):
            return self._impute(step, columns)
        if hasattr(step, "categories_"):
            return self._encode(step, columns)
        values = self.matrix(columns, step)
        if isinstance(step, _SCALERS) and not getattr(step, "clip", False):
            return _columns_of(self._scale(step, values), len(columns))
        singles = write_transformer(self.graph, step, self.graph.cast(values, np.float32))
        return _columns_of(self.graph.cast(singles, np.float64), len(step.get_feature_names_out()))

    def matrix(self, columns: Sequence[Column], step: Any) -> str:
        """(rows, columns), in float64, for a `step` that takes numbers."""
        if words := [column.name for column in columns if column.form == "word"]:
            raise ExportError(f"{type(step).__name__} cannot be converted for the words in {shown(words[0])}")
        parts = [
            self.graph.op("Gather", value, integers([column.position for column in run]), axis=1)
            for value, run in groupby(columns, self._value)
        ]
        return self.graph.op("Concat", *parts, axis=1)

    def refuse_blanks(self, values: str) -> None:
        """For a step that takes none. Its operators might otherwise answer something."""
        zeros = self.graph.op("Sub", values, values)
        self.refusals.append(self.graph.op("ReduceSum", zeros, integers([1])))

    def look_up(self, column: Column, levels: Sequence[Any], table: Floats) -> list[Column]:
        """`table` has a row for each of the `levels`, then one for a blank and one for any other value."""
        graph = self.graph
        if column.form == "word":
            rows = {spelling_of(level): row for row, level in enumerate(levels)} | {"": len(levels)}
            rows |= {word: rows.get(spelling_of(fill), -1) for word, fill in column.imputed.items()}
            place, chosen = graph.places(self._value(column), list(rows)), [*rows.values(), -1]
        else:
            numbers = self.matrix([column], None)
            whole = all(float(level).is_integer() for level in levels)
            keys: Any = [int(level) if whole else float(level) for level in levels]
            place = graph.places(graph.cast(numbers, np.int64 if whole else np.float32), keys)
            if whole:
                is_whole = graph.op("Equal", numbers, graph.op("Floor", numbers))
                place = graph.op("Where", is_whole, place, integers(len(levels)))
            place = graph.op("Where", graph.op("IsNaN", numbers), integers(len(levels) + 1), place)
            chosen = [*range(len(levels)), -1, -2]
        found = graph.op("Gather", table[chosen], graph.op("Reshape", place, integers([-1])))
        return _columns_of(found, table.shape[1])

    def _value(self, column: Column) -> str:
        if column.value is not None:
            return column.value
        assert column.name is not None
        if column.name not in self.inputs:
            dtype = object if column.form == "word" else np.float64
            self.inputs[column.name] = self.graph.input(f"column_{len(self.inputs) + 1}", dtype, [None, 1])
        return self.inputs[column.name]

    def _scale(self, scaler: Any, values: str) -> str:
        if isinstance(scaler, MinMaxScaler):
            return self.graph.op("Add", self.graph.op("Mul", values, scaler.scale_), scaler.min_)
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        for operator, operand in (("Sub", centre), ("Div", scaler.scale_)):
            if operand is not None:
                values = self.graph.op(operator, values, operand.astype(np.float64))
        return values

    def _impute(self, imputer: SimpleImputer, columns: Sequence[Column]) -> list[Column]:
        graph, marker = self.graph, spelling_of(imputer.missing_values)
        imputed, flags = [], []
        for at, (column, fill) in enumerate(zip(columns, imputer.statistics_.tolist(), strict=True)):
            flagged = imputer.add_indicator and at in imputer.indicator_.features_
            if column.form == "word" and not flagged:
                imputed.append(replace(column, imputed={marker: fill}))
                continue
            value = self.matrix([column], imputer)
            blank = graph.op("Equal", value, np.array(float(marker))) if marker else graph.op("IsNaN", value)
            if fill == fill:  # or else it was blank in every row, and is dropped
                imputed.append(Column(value=graph.op("Where", blank, np.array(float(fill)), value)))
            if flagged:
                flags.append(Column(value=graph.cast(blank, np.float64)))
        return imputed + flags

    def _encode(self, encoder: Any, columns: Sequence[Column]) -> list[Column]:
        known = [[level for level in own.tolist() if spelling_of(level)] for own in encoder.categories_]
        usual = [own[0] for own in encoder.categories_]
        (base,) = _answers(encoder, usual, 0, usual[:1])
        outputs: dict[int, Column] = {}
        for at, (column, levels) in enumerate(zip(columns, known, strict=True)):
            if len(levels) * len(base) > _MOST_TABLE_CELLS:
                raise ExportError(f"{shown(column.name)} has too many levels for {type(encoder).__name__}")
            blank = next((level for level in encoder.categories_[at] if not spelling_of(level)), np.nan)
            table, refused = _answers(encoder, usual, at, levels), [0.0] * len(levels)
            for cell in (blank, UNSEEN_WORD if column.form == "word" else _UNSEEN_NUMBER):
                try:
                    table, refused = np.vstack([table, _answers(encoder, usual, at, [cell])]), [*refused, 0]
                except (ValueError, TypeError):
                    table, refused = np.vstack([table, base]), [*refused, np.nan]
            # The first column also stands in for the outputs that never change.
            own = np.flatnonzero((table != base).any(axis=0) | (at == 0))
            *found, refusal = self.look_up(column, levels, np.column_stack([table[:, own], refused]))
            outputs.update(zip(own.tolist(), found, strict=True))
            self.refusals.append(self.matrix([refusal], encoder))
        return [outputs[position] for position in range(len(base))]


def form_of(cells: Any) -> Form:
    values = np.asarray(cells)
    is_word = values.dtype.kind not in "fiub" and any(isinstance(cell, str) for cell in values.tolist())
    return "word" if is_word or values.dtype.kind in "Mm" else "number"


def _answers(encoder: Any, usual: Sequence[Any], at: int, cells: Sequence[Any]) -> Floats:
    """What the encoder makes of rows that are the `usual` one but for one column."""
    rows = np.array([[*usual[:at], cell, *usual[at + 1 :]] for cell in cells], dtype=object)
    # It warns that these rows have no names, and of the level that it has not seen.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = encoder.transform(rows)
    return np.asarray(found.toarray() if sparse.issparse(found) else found, dtype=np.float64)


def _columns_of(value: str, width: int) -> list[Column]:
    return [Column(value=value, position=position) for position in range(width)]
