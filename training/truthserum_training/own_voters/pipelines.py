"""scikit-learn models that see the user's own columns: frozen ones, and pipelines that pick columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, get_tags

from truthserum.arrays import Floats, Integers
from truthserum.errors import ExportError
from truthserum.parsing import listed
from truthserum.tables import Table
from truthserum_training.export.builder import floats, integers
from truthserum_training.export.estimators import write_with_steps
from truthserum_training.export.trees import Features
from truthserum_training.own_voters.parity import answers_of, check_parity
from truthserum_training.own_voters.steps import Column, Steps, form_of
from truthserum_training.own_voters.voter import OwnVoter
from truthserum_training.panel.families import gives_scores, has_probabilities
from truthserum_training.panel.voters import quietly_on_one_thread


def sees_own_columns(estimator: Any) -> bool:
    """Any other estimator is fitted on the encoded features."""
    return any(isinstance(part, FrozenEstimator | ColumnTransformer) for part in _parts(estimator))


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params(deep=True).values()]


def voter_from_estimator(
    name: str, estimator: Any, rows: Any, table: Table, y: Any, classes: Sequence[str]
) -> OwnVoter:
    """`rows` are the user's own frame or array, and `table` is the same as truthserum reads it.

    `classes` are the names of the sorted values of `y`.
    """
    try:
        with quietly_on_one_thread():
            if isinstance(estimator, FrozenEstimator):
                return _exported(name, estimator.estimator, *_taken_by(estimator.estimator, rows, table))
            return _fitted_here(name, estimator, rows, table, y, classes)
    except ExportError as error:
        raise ExportError(f"Voter {name!r} cannot be exported to ONNX: {error.message}.") from error


def _fitted_here(
    name: str, estimator: Any, rows: Any, table: Table, y: Any, classes: Sequence[str]
) -> OwnVoter:
    """Parts of it may be frozen. A frozen classifier knows the labels themselves, and not their positions."""
    frozen = [part for part in _parts(estimator) if isinstance(part, FrozenEstimator)]
    names = table.names
    if isinstance(calibrated := getattr(estimator, "estimator", None), FrozenEstimator):
        names, rows = _taken_by(calibrated.estimator, rows, table)
    own_labels = any(map(gives_scores, frozen))
    fit = partial(_fit, estimator, rows, y, own_labels)
    model, _ = fit(np.arange(len(y)))

    def refit(training: Integers, held_out: Integers) -> Floats:
        model, positions = fit(training)
        probabilities = np.zeros((len(held_out), len(classes)))
        probabilities[:, positions] = answers_of(model, rows, held_out, len(positions))
        return probabilities

    voter = replace(_exported(name, model, names, rows), refit=refit, may_have_seen_rows=bool(frozen))
    return voter if own_labels else replace(voter, labels=classes)


def _fit(estimator: Any, rows: Any, y: Any, own_labels: bool, training: Integers) -> tuple[Any, Integers]:
    """The model, and the position of each of its classes among the sorted values of `y`."""
    # XGBoost takes only classes that count from 0, with none left out.
    seen, counted = np.unique(y[training], return_inverse=True)
    model = clone(estimator).fit(_safe_indexing(rows, training), y[training] if own_labels else counted)
    return model, np.searchsorted(np.unique(y), model.classes_ if own_labels else seen)


def _taken_by(model: Any, rows: Any, table: Table) -> tuple[list[str], Any]:
    """The columns that the model takes, in its order, and those columns of the rows."""
    if not (hasattr(model, "classes_") and gives_scores(model)):
        raise ExportError("it is not a fitted classifier with probabilities or scores")
    if pairs := getattr(model, "calibrated_classifiers_", None):
        return _taken_by(pairs[0].estimator, rows, table)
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


def _exported(name: str, model: Any, names: list[str], rows: Any) -> OwnVoter:
    own = [_safe_indexing(rows, position, axis=1) for position in range(len(names))]
    forms = {name: form_of(cells) for name, cells in zip(names, own, strict=True)}
    steps, columns = Steps(), [Column(form, name) for name, form in forms.items()]
    graph, classes = steps.graph, len(model.classes_)
    written = write_with_steps(
        graph, model, partial(_write_steps, steps, columns, _safe_indexing(rows, slice(2)))
    )
    probabilities = written.scores
    if not has_probabilities(model):
        chosen = graph.op(
            "Gather", floats(np.eye(classes)), graph.op("Reshape", written.choice, integers([-1]))
        )
        probabilities = graph.op("Mean", graph.op("Softmax", probabilities), chosen)
    refusals = [graph.cast(refusal, np.float32) for refusal in steps.refusals]
    graph.output("probabilities", graph.op("Sum", probabilities, *refusals), np.float32, [None, classes])
    voter = OwnVoter(
        name=name,
        inputs={value: column for column, value in steps.inputs.items()},
        forms={column: forms[column] for column in steps.inputs},
        labels=np.asarray(model.classes_).tolist(),
        graph=graph.serialise(),
        output="probabilities",
    )
    check_parity(voter, model, rows, names)
    return voter


def _write_steps(
    steps: Steps, columns: Sequence[Column], seen: Any, transformers: list[Any], classifier: Any
) -> Features:
    """`seen` are a few rows, which show what kind of table the classifier gets."""
    for transformer in transformers:
        columns, seen = steps.apply(transformer, columns), transformer.transform(seen)
    graph, doubles = steps.graph, steps.matrix(_with_codes(steps, columns, classifier, seen), classifier)
    if not get_tags(classifier).input_tags.allow_nan:
        steps.refuse_blanks(doubles)
    features = Features(graph.cast(doubles, np.float32), doubles, may_be_missing=True)
    if sparse.issparse(seen) and hasattr(classifier, "get_booster"):
        # XGBoost takes the zeros of a sparse matrix for missing values.
        return features.missing_where(graph, graph.op("Equal", doubles, np.array(0.0)))
    return features


def _with_codes(steps: Steps, columns: Sequence[Column], classifier: Any, seen: Any) -> list[Column]:
    """LightGBM and XGBoost take a frame's categories, by their place among the levels that they have kept."""
    levels, coded = _kept_levels(classifier), list(columns)
    for at, dtype in enumerate(getattr(seen, "dtypes", ())):
        if str(dtype) == "category" and (own := next(levels, None)):
            # LightGBM takes a level that it has not seen for a blank, and XGBoost raises an error.
            unseen = np.nan, 0 if hasattr(classifier, "booster_") else np.nan
            table = np.array([*((code, 0) for code in range(len(own))), (np.nan, 0), unseen])
            coded[at], refusal = steps.look_up(columns[at], own, table)
            steps.refusals.append(steps.matrix([refusal], classifier))
    return coded


def _kept_levels(classifier: Any) -> Iterator[list[Any]]:
    if hasattr(classifier, "booster_"):
        yield from classifier.booster_.pandas_categorical or ()
    elif hasattr(classifier, "get_booster") and hasattr(
        booster := classifier.get_booster(), "get_categories"
    ):
        kept = booster.get_categories(export_to_arrow=True)
        yield from () if kept.empty() else (own.to_pylist() for _, own in kept.to_arrow() if own is not None)
