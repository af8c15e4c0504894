"""Checking that the graph of a user's model answers as the model does, on rows and on special values."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import _safe_indexing

from truthserum.arrays import Floats, Integers
from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import PassedColumn, Schema
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum.inference.own_voters import run_own_graph
from truthserum.tables import Table
from truthserum.tables.frames import is_frame, table_of
from truthserum_training.export.parity import TOLERANCE, neighbours_tie, within_rounding
from truthserum_training.own_voters.steps import UNSEEN_WORD, form_of
from truthserum_training.own_voters.voter import OwnVoter, passed_columns
from truthserum_training.panel.families import final_step, has_probabilities, split_steps, through_steps

_CHECKED_ROWS = 500
_MARKERS = ("missing", "missing_values")
"""The parameters by which XGBoost and scikit-learn's imputers take a number for a blank."""


def check_parity(voter: OwnVoter, model: Any, rows: Any, names: list[str]) -> None:
    """Raises ExportError. `rows` are the user's own frame or array, whose columns have these `names`."""
    assert voter.graph is not None
    try:
        graph = Graph(voter.graph)
    # onnxruntime's errors share no base class.
    except Exception as error:
        raise ExportError("onnxruntime refuses its graph") from error
    sample = _safe_indexing(rows, np.random.default_rng(0).permutation(len(rows))[:_CHECKED_ROWS])
    found = _graph_answers(graph, voter, sample, names)
    if wrong := _mismatches(model, sample, found, np.arange(len(found)), len(voter.labels)):
        raise ExportError(f"its graph differs from the model on {wrong} of {len(found)} rows")
    for special, probes in _probes(voter, model, sample, names):
        found = _graph_answers(graph, voter, probes, names)
        # An abstention is never a wrong vote, and the model is slow to ask about rows that it refuses.
        answered = np.flatnonzero(np.isfinite(found).all(axis=1))
        if len(answered) and _mismatches(model, probes, found, answered, len(voter.labels)):
            raise ExportError(f"its graph differs from the model on rows with {special}")


def answers_of(model: Any, rows: Any, asked: Integers, classes: int) -> Floats:
    """All zero on a row that the model refuses, such as one with a level that it has not seen."""
    try:
        return _probabilities(model, _safe_indexing(rows, asked))
    except (ValueError, TypeError):
        if len(asked) == 1:
            return np.zeros((1, classes))
    return np.concatenate([answers_of(model, rows, half, classes) for half in np.array_split(asked, 2)])


def _probabilities(model: Any, rows: Any) -> Floats:
    """A model that has only scores puts half of its probability on its own label."""
    if has_probabilities(model):
        return np.asarray(model.predict_proba(rows))
    chosen = np.ravel(model.predict(rows))[:, None] == model.classes_
    scores = model.decision_function(rows)
    probabilities: Floats = (
        softmax(scores[:, None] * [-1, 1] if scores.ndim == 1 else scores, axis=1) + chosen
    ) / 2
    return probabilities


def _probes(voter: OwnVoter, model: Any, sample: Any, names: list[str]) -> Iterator[tuple[str, Any]]:
    """For each kind of value that models treat specially, rows in which one column after another has it."""
    read = np.array([names.index(name) for name in voter.forms])
    count = max(_CHECKED_ROWS // 2, 2 * len(read))
    rows, changed = _safe_indexing(sample, np.arange(count) % len(sample)), np.resize(read, count)
    specials: dict[str, dict[str, Any]] = {
        "a blank": {"number": math.nan, "word": math.nan},
        "a value that it has not seen": {"number": 2.5, "word": UNSEEN_WORD},
        **{f"the number {number:g}": {"number": number} for number in sorted({-1, 0, *_markers(model)})},
    }
    for special, by_form in specials.items():
        values = {at: by_form[form] for at in read if (form := voter.forms[names[at]]) in by_form}
        yield special, _with_values(rows, changed, values)


def _with_values(rows: Any, changed: Integers, values: dict[int, Any]) -> Any:
    """Each row gets the value of the column that is `changed` in it. Columns go by their positions."""
    if not is_frame(rows):
        rows = rows.copy()
        for at, value in values.items():
            rows[changed == at, at] = value
        return rows
    columns = {}
    for at, (name, cells) in enumerate(zip(rows.columns, table_of(rows).columns, strict=True)):
        column = rows[name]
        if at in values and str(column.dtype) == "category":
            # A booster refuses a frame with other levels than it knows, so these get a blank instead.
            column = column.mask(changed == at)
        elif at in values:
            column = cells.astype(float if form_of(column) == "number" else object)
            column[changed == at] = values[at]
        columns[name] = column
    return type(rows)(columns)


def _markers(model: Any) -> Iterator[float]:
    steps, last = split_steps(model)
    for part in [*steps, last]:
        for name, value in part.get_params().items():
            if name.rpartition("__")[2] in _MARKERS and isinstance(value, Real) and math.isfinite(value):
                yield float(value)
    for pair in getattr(last, "calibrated_classifiers_", ()):
        yield from _markers(pair.estimator)


def _graph_answers(graph: Graph, voter: OwnVoter, rows: Any, names: list[str]) -> Floats:
    """The cells are read as a request's are."""
    columns = [PassedColumn(kind="passed", name=name) for name in voter.forms]
    schema = Schema(target=None, classes=[], columns=list(columns), passed=voter.forms)
    table = table_of(rows, names) if is_frame(rows) else Table.from_matrix(rows, names)
    by_column = passed_columns(schema, Encoder(schema).encode_table(table))
    cells = {own: by_column[name] for own, name in voter.inputs.items()}
    classes = list(range(len(voter.labels)))
    return run_own_graph(graph, OwnGraph(file=None, inputs={}, output=voter.output, classes=classes), cells)


def _mismatches(model: Any, rows: Any, found: Floats, asked: Integers, classes: int) -> int:
    # An encoder warns of a level that it has not seen.
    with warnings.catch_warnings(action="ignore"):
        expected, found = answers_of(model, rows, asked, classes), found[asked]
        same = (np.abs(found - expected) <= TOLERANCE).all(axis=1)
        if not has_probabilities(model):
            same = found.argmax(axis=1) == expected.argmax(axis=1)
        suspects = asked[~same & expected.any(axis=1)]
        return sum(not _on_a_boundary(model, _safe_indexing(rows, [row])) for row in suspects)


def _on_a_boundary(model: Any, row: Any) -> bool:
    """Whether the model's own answer jumps within rounding of what its last step gets."""
    with suppress(ValueError, TypeError):
        nudged = within_rounding(np.asarray(through_steps(model, row), dtype=float)[0])
        jump = np.ptp(_probabilities(final_step(model), nudged), axis=0).max()
        return bool(jump > TOLERANCE or neighbours_tie(model, row)[0])
    return False
