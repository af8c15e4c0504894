"""truthserum as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Bunch, Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import _BaseComposition
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from truthserum.arrays import Flags, Floats, Integers
from truthserum.bundles.files import Bundle
from truthserum.bundles.repository import Repository
from truthserum.decisions.explanation import Explanation
from truthserum.decisions.reply import Decision
from truthserum.encoding.rows import Encoded
from truthserum.errors import ExportError, InputError, TrainingWarning
from truthserum.inference.model import Model
from truthserum.inference.tables import explained
from truthserum.measures.figures import Figures
from truthserum.measures.objective import OBJECTIVES, Cost, Objective, ObjectiveName
from truthserum.parsing import listed
from truthserum.parsing.words import spelling_of
from truthserum.rules import POLICIES, Policy
from truthserum.tables import Table
from truthserum.tables.frames import is_frame, table_of
from truthserum.tables.table import numbered
from truthserum_training.dataset.preparing import prepare_labelled
from truthserum_training.estimator import format_1
from truthserum_training.estimator.enclosing import earlier_steps
from truthserum_training.options import Options
from truthserum_training.own_voters.pipelines import sees_own_columns, voter_from_estimator
from truthserum_training.own_voters.voter import declared_unseen, forms_of
from truthserum_training.panel.members import Member, Panel
from truthserum_training.pipeline.fitting import fit
from truthserum_training.publishing import publish

_FITTED_PANELS = ("default", "mts", "ucm")
_NO_NAMES = (
    "This model was fitted on an array, so its columns have no names: it is saved with the names column_1, "
    "column_2 and so on. To serve it under your own names, fit it on a data frame."
)

format_1.register_moved_modules()


class TruthSerumClassifier(ClassifierMixin, _BaseComposition):  # type: ignore[misc]
    """A voting ensemble that knows when the minority is right.

    It predicts through the exported graphs, so its answers are those that `truthserum serve` gives.
    The columns of a data frame are inferred as those of a file are; an array is all numbers.

    Args:
        estimators: (name, classifier) pairs, as for VotingClassifier. They get the encoded features:
            numbers imputed and standardised, categories one-hot. A FrozenEstimator, and a pipeline that
            picks columns by name, get the columns of X instead. With None, `panel` names the voters.
        panel: "default", "mts" or "ucm".
        policy: What `predict` answers with: "verdict", "majority", "surprisingly_popular", "dmts" or "ucm".
        objective: "accuracy", or "balanced" to make each class count the same, however rare.
        costs: What a mistake costs, by (true class, decided class). Other mistakes cost 1.
        max_error: Mark the least sure rows as `referred`, so that at most this share of the others is wrong.
        as_published: Fit the rules as the papers print them, with no guards.
        n_jobs: Processes that fit voters; -1 is one for each core.
        random_state: Seeds the folds and a named panel.

    Attributes:
        classes_: The labels, sorted.
        named_estimators_: The voters that take encoded features. They predict positions in `classes_`.
        notices_: What training found worth saying about the rows and the voters.
        figures_: Held-out figures of the verdict, each rule and each voter.
    """

    __module__ = "truthserum_training"  # for pickles, which must outlive the inner modules
    _earlier_steps: Sequence[str] = ()

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        panel: Panel = "default",
        policy: Policy = "verdict",
        objective: ObjectiveName = "accuracy",
        costs: Mapping[tuple[Any, Any], float] | None = None,
        max_error: float | None = None,
        as_published: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.estimators = estimators
        self.panel = panel
        self.policy = policy
        self.objective = objective
        self.costs = costs
        self.max_error = max_error
        self.as_published = as_published
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, unlabeled: Any = None, groups: Any = None, unseen_by: Sequence[str] = ()
    ) -> Self:
        """`unlabeled` has the columns of X, and feeds the beliefs and the UCM reference set.

        Rows with the same value in `groups`, such as one patient's visits, are held out together.
        `unseen_by` names frozen voters that have learned from none of these rows, which are then not checked.
        Each of the `notices_` is also raised as a TrainingWarning.
        """
        options = self._options()
        table = self._table(X, reset=True)
        if y is None:
            raise InputError("TruthSerumClassifier requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(table.columns[0], y, groups)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has one class, and a classifier needs two or more.")
        spelt = [spelling_of(label) for label in classes.tolist()]
        names = spelt if len(set(spelt)) == len(spelt) else list(map(str, classes))
        options = _with_own_voters(options, X, table, y, names)
        options = replace(options, own_voters=declared_unseen(options.own_voters, unseen_by))
        dataset = prepare_labelled(
            table,
            labels,
            names,
            passed=forms_of(options.own_voters),
            infer=is_frame(X),
            unlabeled=None if unlabeled is None else self._table(unlabeled, reset=False),
            groups=None if groups is None else _numbered_groups(groups),
        )
        trained = fit(dataset, options)
        self.classes_, self._earlier_steps = classes, earlier_steps()
        self.named_estimators_ = Bunch(**{voter.member.name: voter.estimator for voter in trained.voters})
        self._bundle, self._model = trained.bundle, Model(trained.bundle)
        for notice in self.notices_:
            warnings.warn(notice, TrainingWarning, stacklevel=2)
        return self

    @property
    def figures_(self) -> Figures | None:
        return self._bundle.manifest.figures

    @property
    def notices_(self) -> list[str]:
        return self._bundle.manifest.notices

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label under `policy`."""
        encoded = self._encode(X)
        labels: NDArray[Any] = self.classes_[self._model.decide(encoded).label]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes): the verdict's probabilities, in the float32 that the graphs compute in."""
        encoded = self._encode(X)
        verdict = self._model.decide(encoded).verdict
        assert verdict is not None
        return verdict.probabilities.astype(np.float32)

    def referred(self, X: Any) -> Flags:
        """(rows,): the rows that should go to a person. With no `max_error` there are none."""
        encoded = self._encode(X)
        return self._model.decide(encoded).referred

    def explain(self, X: Any, *, reasons: int = 0) -> list[tuple[Decision, Explanation]]:
        """Each row's decision, with its strongest `reasons`, and how the voters and rules led to it."""
        check_is_fitted(self)
        return explained(self._model, self._table(X, reset=False), reasons=reasons)

    def save(self, name: str, models: str | PathLike[str] = "models", *, stage: bool = False) -> int:
        """Add the model to a repository that `truthserum serve` reads, and return its version.

        With `stage`, or if it would refuse the served version's requests, it waits to be promoted.
        """
        check_is_fitted(self)
        if self._earlier_steps:
            raise ExportError(
                f"This model was fitted in a Pipeline after {listed(self._earlier_steps)}, which the server "
                "would not apply to its requests. Fit it on your own columns, which it imputes, scales and "
                "encodes itself, or put those steps in the pipelines of its estimators."
            )
        if not hasattr(self, "feature_names_in_"):
            warnings.warn(_NO_NAMES, stacklevel=2)
        published = publish(self._bundle, Repository(Path(models)), name, stage=stage)
        if published.notice:
            warnings.warn(published.notice, stacklevel=2)
        return published.version

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As in VotingClassifier, a voter's own parameters appear as `<name>__<parameter>`."""
        parameters: dict[str, Any] = self._get_params("estimators", deep=deep)
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self._set_params("estimators", **parameters)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the bundle's files, which every later release reads, and none of its objects."""
        state = dict(super().__getstate__())
        if state.pop("_model", None) is not None:
            state["_bundle_files"] = state.pop("_bundle").as_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        files = state.pop("_bundle_files", None)
        if "_bundle" in state:
            files = format_1.bundle_bytes(state.pop("_bundle"))
            del state["figures_"]
        # Parameters that are newer than the pickle get their defaults.
        super().__setstate__(vars(TruthSerumClassifier()) | state)
        if files is not None:
            self._bundle = Bundle.from_bytes(files)
            self._model = Model(self._bundle)

    def _options(self) -> Options:
        for name, value, allowed in (
            ("panel", self.panel, _FITTED_PANELS),
            ("policy", self.policy, POLICIES),
            ("objective", self.objective, OBJECTIVES),
        ):
            if value not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
        state = self.random_state
        return Options(
            panel=self.panel if self.estimators is None else self._members(self.estimators),
            policy=self.policy,
            objective=Objective(name=self.objective, costs=_costs(self.costs or {})),
            max_error=self.max_error,
            as_published=self.as_published,
            seed=state if isinstance(state, int) else int(check_random_state(state).randint(2**31)),
            jobs=self.n_jobs or 1,
        )

    def _members(self, estimators: Sequence[tuple[str, Any]]) -> list[Member]:
        if isinstance(estimators, str):
            raise InputError(
                f"estimators takes (name, classifier) pairs; for a named panel pass panel={estimators!r}."
            )
        self._validate_names([name for name, _ in estimators])
        if not (kept := [Member(name, estimator) for name, estimator in estimators if estimator != "drop"]):
            raise InputError("estimators is empty, or all are dropped: a panel needs a voter.")
        return kept

    def _encode(self, X: Any) -> Encoded:
        check_is_fitted(self)
        return self._model.encoder.encode_table(self._table(X, reset=False))

    def _table(self, X: Any, *, reset: bool) -> Table:
        if not is_frame(X):
            matrix = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            return Table.from_matrix(matrix, self._names())
        validate_data(self, X, reset=reset, skip_check_array=True)
        if not len(X):
            raise InputError("X has no rows.")
        return table_of(X, self._names())

    def _names(self) -> list[str]:
        """The names of the training frame's columns, or numbers for columns that had none."""
        numbers = (numbered(position) for position in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbers))


def _with_own_voters(options: Options, X: Any, table: Table, y: Any, classes: list[str]) -> Options:
    if isinstance(options.panel, str):
        return options
    rows = X if is_frame(X) else np.column_stack(table.columns)
    own = [
        voter_from_estimator(member.name, member.estimator, rows, table, y, classes)
        for member in options.panel
        if sees_own_columns(member.estimator)
    ]
    others = [member for member in options.panel if not sees_own_columns(member.estimator)]
    return replace(options, panel=others, own_voters=own)


def _costs(costs: Mapping[tuple[Any, Any], float]) -> list[Cost]:
    try:
        pairs = [(*key, amount) if isinstance(key, tuple) else () for key, amount in costs.items()]
        return [
            Cost(true=spelling_of(true), decided=spelling_of(decided), amount=amount)
            for true, decided, amount in pairs
        ]
    except (AttributeError, ValueError):
        raise InputError(
            "costs maps (true class, decided class) to a number, as in {('bad', 'good'): 5}."
        ) from None


def _numbered_groups(groups: Any) -> Integers:
    groups = column_or_1d(groups, input_name="groups")
    names = [str(group) for group in groups.tolist()]
    if {"None", "nan", "<NA>", "NaT"} & set(names):
        raise InputError("groups has a missing value: give each such row a group of its own.")
    return np.unique(names, return_inverse=True)[1]
