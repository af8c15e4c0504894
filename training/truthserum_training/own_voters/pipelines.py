"""scikit-learn models that see the user's own columns: frozen ones, and pipelines that pick by name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from truthserum.arrays import Floats, Integers
from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import Form, PassedColumn, Schema
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum.inference.own_voters import run_own_graph
from truthserum.parsing import listed
from truthserum.tables import Table
from truthserum_training.export.builder import floats, integers
from truthserum_training.export.estimators import write_estimator
from truthserum_training.export.parity import TOLERANCE, neighbours_tie
from truthserum_training.own_voters.steps import Column, Steps
from truthserum_training.own_voters.voter import OwnVoter
from truthserum_training.panel.families import final_step, has_probabilities, through_steps
from truthserum_training.panel.voters import quietly_on_one_thread

_CHECKED_ROWS = 500


def sees_own_columns(estimator: Any) -> bool:
    """Any other estimator is fitted on the encoded features."""
    if isinstance(estimator, Pipeline):
        return any(sees_own_columns(step) for _, step in estimator.steps)
    if isinstance(estimator, ColumnTransformer):
        picks = [picked for _, _, picked in estimator.transformers]
        return any(
            callable(picked) or np.asarray(picked).dtype.kind in "UO"
            for picked in picks
            if not isinstance(picked, slice)
        )
    return isinstance(estimator, FrozenEstimator)


def voter_from_estimator(
    name: str, estimator: Any, rows: Any, table: Table, labels: Integers, classes: Sequence[str]
) -> OwnVoter:
    """`rows` are the user's own frame or array, and `table` is the same as truthserum reads it."""
    frozen = isinstance(estimator, FrozenEstimator)
    with quietly_on_one_thread():
        model = estimator.estimator if frozen else clone(estimator).fit(rows, labels)
        try:
            names, rows = _taken_by(model, rows, table)
            voter = _exported(name, model, rows, names)
            _check_parity(voter, model, rows, table)
        except ExportError as error:
            raise ExportError(f"Voter {name!r} cannot be exported to ONNX: {error.message}.") from error
    if frozen:
        return voter
    return replace(voter, labels=classes, refit=partial(_refit, estimator, rows, labels, len(classes)))


def _taken_by(model: Any, rows: Any, table: Table) -> tuple[list[str], Any]:
    """The columns that the model takes, in its order, and those columns of the rows."""
    known = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    # LightGBM puts underscores for spaces. It and CatBoost number the columns of an array.
    spelt = {name.replace(" ", "_"): name for name in table.names} | {name: name for name in table.names}
    if known is None or (known[0] in ("Column_0", "0") and known[0] not in spelt):
        if (width := model.n_features_in_ if known is None else len(known)) != len(table.names):
            raise ExportError(f"it takes {width} columns that have no names, and X has {len(table.names)}")
        return table.names, np.asarray(rows)
    if absent := [name for name in known if name not in spelt]:
        raise ExportError(f"it takes the columns {listed(absent)}, which X lacks")
    names = [spelt[name] for name in known]
    return names, rows[names]


def _exported(name: str, model: Any, rows: Any, names: Sequence[str]) -> OwnVoter:
    own = [_safe_indexing(rows, position, axis=1) for position in range(len(names))]
    forms = {name: _form_of(cells) for name, cells in zip(names, own, strict=True)}
    steps, last, step = Steps(), final_step(model), model
    graph, columns = steps.graph, [Column(form, name) for name, form in forms.items()]
    while isinstance(step, Pipeline):
        columns, step = steps.apply(step[:-1], columns), step[-1]
    seen = through_steps(model, _safe_indexing(rows, slice(2)))
    doubles = steps.matrix(_with_codes(steps, columns, last, seen), last)
    if sparse.issparse(seen) and type(last).__name__.startswith("XGB"):
        # XGBoost takes the zeros of a sparse matrix for missing values.
        doubles = graph.op("Where", graph.op("Equal", doubles, np.array(0.0)), np.array(np.nan), doubles)
    classifier = last.estimator if isinstance(last, FrozenEstimator) else last
    written = write_estimator(graph, classifier, graph.cast(doubles, np.float32), doubles)
    probabilities, classes = written.scores, len(last.classes_)
    if not has_probabilities(classifier):
        chosen = graph.op(
            "Gather", floats(np.eye(classes)), graph.op("Reshape", written.choice, integers([-1]))
        )
        probabilities = graph.op("Mean", graph.op("Softmax", probabilities), chosen)
    refusals = [graph.cast(refusal, np.float32) for refusal in steps.refusals]
    graph.output("probabilities", graph.op("Sum", probabilities, *refusals), np.float32, [None, classes])
    return OwnVoter(
        name=name,
        inputs={value: column for column, value in steps.inputs.items()},
        forms={column: forms[column] for column in steps.inputs},
        labels=np.asarray(last.classes_).tolist(),
        graph=graph.serialise(),
        output="probabilities",
    )


def _form_of(cells: Any) -> Form:
    values = np.asarray(cells)
    is_word = values.dtype.kind not in "fiub" and any(isinstance(cell, str) for cell in values.tolist())
    return "word" if is_word or values.dtype.kind in "Mm" else "number"


def _with_codes(steps: Steps, columns: Sequence[Column], classifier: Any, seen: Any) -> list[Column]:
    """LightGBM takes a frame's categories itself, by their place among the levels that it has kept."""
    levels = iter(getattr(getattr(classifier, "booster_", None), "pandas_categorical", None) or ())
    coded = list(columns)
    for at, dtype in enumerate(getattr(seen, "dtypes", ())):
        if str(dtype) == "category" and (own := next(levels, None)):
            (coded[at],) = steps.look_up(
                columns[at], own, np.array([*range(len(own)), np.nan, np.nan])[:, None]
            )
    return coded


def _check_parity(voter: OwnVoter, model: Any, rows: Any, table: Table) -> None:
    assert voter.graph is not None
    sample = np.random.default_rng(0).permutation(len(table))[:_CHECKED_ROWS]
    columns = [PassedColumn(kind="passed", name=name) for name in voter.forms]
    schema = Schema(target=None, classes=[], columns=list(columns), passed=voter.forms)
    encoded, rows = Encoder(schema).encode_table(table.take(sample)), _safe_indexing(rows, sample)
    cells = dict(
        zip(
            schema.passed_as("number") + schema.passed_as("word"),
            [*encoded.numbers.T, *encoded.words.T],
            strict=True,
        )
    )
    entry = OwnGraph(
        file=None, inputs=voter.inputs, output=voter.output, classes=list(range(len(voter.labels)))
    )
    try:
        graph = Graph(voter.graph)
    # onnxruntime's errors share no base class.
    except Exception as error:
        raise ExportError("onnxruntime refuses its graph") from error
    found = run_own_graph(graph, entry, {own: cells[column] for own, column in voter.inputs.items()})
    expected = _probabilities(model, rows)
    same = (np.abs(found - expected) <= TOLERANCE).all(axis=1)
    if not has_probabilities(model):
        same = found.argmax(axis=1) == expected.argmax(axis=1)
    if wrong := int((~same & ~neighbours_tie(model, rows)).sum()):
        raise ExportError(f"its graph differs from the model on {wrong} of {len(sample)} rows")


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


def _refit(
    estimator: Any, rows: Any, labels: Integers, classes: int, training: Integers, held_out: Integers
) -> Floats:
    seen, own = np.unique(labels[training], return_inverse=True)
    model = clone(estimator).fit(_safe_indexing(rows, training), own)
    probabilities = np.zeros((len(held_out), classes))
    probabilities[:, seen] = _answers(model, rows, held_out, len(seen))
    return probabilities


def _answers(model: Any, rows: Any, asked: Integers, classes: int) -> Floats:
    """It abstains on a row that it refuses, such as one with a level that this fold did not see."""
    try:
        return _probabilities(model, _safe_indexing(rows, asked))
    except ValueError:
        if len(asked) == 1:
            return np.zeros((1, classes))
    return np.concatenate([_answers(model, rows, half, classes) for half in np.array_split(asked, 2)])
