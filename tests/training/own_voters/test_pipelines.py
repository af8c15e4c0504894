"""A user's own model answers inside a bundle as it does outside, on rows that it has not seen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from xgboost import XGBClassifier

import truthserum
from tests.support import credit_rows
from truthserum import ExportError, InputError
from truthserum.inference.graphs import Graph
from truthserum.tables.frames import table_of
from truthserum_training import TruthSerumClassifier
from truthserum_training.export.trees import Features
from truthserum_training.own_voters.pipelines import voter_from_estimator

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

NUMBERS = ["age", "savings", "filed at"]


def loans(count, seed):
    frame = pd.DataFrame(credit_rows(count, seed))
    random = np.random.default_rng(seed)
    frame["purpose"] = frame["purpose"].mask(random.random(count) < 0.05)
    # An hour of timestamps, which float32 cannot tell apart, and codes that look like numbers.
    frame["filed at"] = 1.7e9 + random.integers(3600, size=count)
    frame["branch"] = random.choice([10, 20, 30], count)
    return frame.drop(columns="risk"), (frame["risk"] == "bad").astype(int)


def encoded(encoder, *steps, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *steps)
    return make_column_transformer((numbers, NUMBERS), (encoder, ["purpose", "branch"]), **options)


def one_hot():
    return OneHotEncoder(handle_unknown="ignore")


def picked():
    return ColumnTransformer([("numbers", "passthrough", make_column_selector(dtype_include="number"))])


LIGHTGBM = LGBMClassifier(
    n_estimators=15, min_child_samples=5, min_data_per_group=5, cat_smooth=1, verbose=-1, n_jobs=1
)
MODELS = {
    "logistic": make_pipeline(encoded(one_hot(), StandardScaler()), LogisticRegression()),
    "imputed words": make_pipeline(
        encoded(
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first")),
            MinMaxScaler(),
        ),
        PCA(3),
        LogisticRegression(),
    ),
    "target encoder": make_pipeline(encoded(TargetEncoder(), StandardScaler()), RandomForestClassifier(5)),
    "ordinal": make_pipeline(encoded(OrdinalEncoder()), HistGradientBoostingClassifier(max_iter=10)),
    "forest with blanks": make_pipeline(picked(), RandomForestClassifier(5)),
    "lightgbm": make_pipeline(picked(), LIGHTGBM),
    "xgboost": make_pipeline(picked(), XGBClassifier(n_estimators=8, n_jobs=1)),
    "sparse xgboost": make_pipeline(
        encoded(one_hot(), sparse_threshold=1), XGBClassifier(n_estimators=8, n_jobs=1)
    ),
    "catboost": make_pipeline(
        picked(), CatBoostClassifier(8, depth=3, verbose=False, allow_writing_files=False, thread_count=1)
    ),
}


def joined(own, X, y):
    """The check for rows that it has seen takes time, and has tests of its own."""
    return TruthSerumClassifier([("own", own), ("plain", LogisticRegression())]).fit(X, y, unseen_by=["own"])


def own_chances(ensemble, X):
    return [
        (explanation.probabilities["own"] or {"1": np.nan})["1"] for _, explanation in ensemble.explain(X)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_frozen_pipeline_answers_as_it_did(name):
    model = clone(MODELS[name]).fit(*loans(300, seed=1))
    ensemble, (fresh, _) = joined(FrozenEstimator(model), *loans(60, seed=2)), loans(150, seed=3)
    assert own_chances(ensemble, fresh) == pytest.approx(model.predict_proba(fresh)[:, 1], abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "booster",
    [LIGHTGBM, XGBClassifier(n_estimators=8, enable_categorical=True, max_cat_to_onehot=1, n_jobs=1)],
)
def test_a_booster_keeps_its_native_categories(booster):
    (X, y), (fresh, truth) = loans(400, seed=1), loans(100, seed=2)
    X, fresh = (frame.astype({"purpose": "category", "branch": "category"}) for frame in (X, fresh))
    model = clone(booster).fit(X, y)
    assert model.feature_importances_[list(X).index("purpose")] > 0
    fresh["purpose"] = fresh["purpose"].cat.reorder_categories(fresh["purpose"].cat.categories[::-1])
    ensemble = joined(FrozenEstimator(model), fresh, truth)
    assert own_chances(ensemble, X) == pytest.approx(model.predict_proba(X)[:, 1], abs=2e-4)


def amounts(count, seed, marker=np.nan, classes=2):
    """The marker stands for a blank, and in the first column it gives the class away."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(count, 3)), columns=["Amount (USD)", "b", "c"])
    y = ((X.sum(axis=1) + random.normal(size=count)).rank() * classes // (count + 1)).astype(int).to_numpy()
    return X.mask((random.random((count, 1)) < 0.3) & (y[:, None] == 1) & [True, False, False], marker), y


def exported(estimator, X, y):
    """The function that its graph computes."""
    voter = voter_from_estimator("own", estimator, X, table_of(X), y, list(map(str, np.unique(y))))
    graph = Graph(voter.graph)
    return lambda rows: graph.run(
        [voter.output], {own: rows[[name]].to_numpy() for own, name in voter.inputs.items()}
    )[0]


MARKED = [
    (XGBClassifier(n_estimators=8, missing=-999, n_jobs=1), -999),
    (clone(LIGHTGBM).set_params(zero_as_missing=True), 0),
]


@pytest.mark.parametrize(("booster", "marker"), MARKED)
def test_a_boosters_own_marker_of_a_blank_is_kept_and_probed(booster, marker, monkeypatch):
    model, unmarked = clone(booster).fit(*amounts(300, 1, marker)), amounts(40, 2, marker=0.5)
    fresh = pd.concat([amounts(50, 3, marker)[0], amounts(50, 4)[0]])
    assert exported(FrozenEstimator(model), *unmarked)(fresh) == pytest.approx(
        model.predict_proba(fresh), abs=1e-5
    )
    monkeypatch.setattr(Features, "missing_where", lambda features, *_: features)
    with pytest.raises(ExportError, match=f"differs from the model on rows with the number {marker}"):
        exported(FrozenEstimator(model), *unmarked)


@pytest.mark.parametrize("classes", [2, 3])
def test_boosters_answer_from_their_best_iteration(classes):
    (X, y), (fresh, truth) = amounts(200, 1, classes=classes), amounts(80, 2, classes=classes)
    xgboost = XGBClassifier(learning_rate=0.8, early_stopping_rounds=5, n_jobs=1)
    xgboost.fit(X, y, eval_set=[(fresh, truth)], verbose=False)
    assert xgboost.best_iteration + 1 < xgboost.get_booster().num_boosted_rounds()
    lightgbm = clone(LIGHTGBM).set_params(n_estimators=100, learning_rate=0.8, early_stopping_round=5)
    lightgbm.fit(X, y, eval_X=fresh, eval_y=truth)
    for model in (xgboost, lightgbm):
        found = exported(FrozenEstimator(model), fresh, truth)(X)
        assert found == pytest.approx(model.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "method", "classes"),
    [
        (LIGHTGBM, "sigmoid", 3),
        (MODELS["catboost"][-1], "sigmoid", 2),
        (XGBClassifier(n_estimators=8, n_jobs=1), "isotonic", 2),
        (make_pipeline(SimpleImputer(), LogisticRegression()), "temperature", 2),
    ],
)
def test_a_frozen_model_is_calibrated(model, method, classes):
    (X, y), (fresh, _) = amounts(90, 2, classes=classes), amounts(50, 3)
    calibrated = CalibratedClassifierCV(
        FrozenEstimator(clone(model).fit(*amounts(200, 1, classes=classes))), method=method
    )
    expected = clone(calibrated).fit(X, y).predict_proba(fresh)
    assert exported(calibrated, X.assign(unread=1.0), y)(fresh) == pytest.approx(expected, abs=1e-4)
    assert exported(FrozenEstimator(calibrated.fit(X, y)), X[X.columns[::-1]], y)(fresh) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.slow
def test_a_calibrated_frozen_model_keeps_its_own_labels():
    (X, y), (other, truth) = loans(80, seed=1), loans(200, seed=2)
    model = clone(MODELS["logistic"]).fit(other, truth.map({0: "good", 1: "bad"}))
    ensemble = joined(CalibratedClassifierCV(FrozenEstimator(model)), X, y.map({0: "good", 1: "bad"}))
    (own,) = (voter for voter in ensemble.figures_.voters if voter.name == "own")
    assert own.right / own.voted > 0.6


def test_a_code_with_a_fraction_is_no_level():
    X, y = amounts(100, 1)
    X = X[["b"]].round()
    model = make_pipeline(one_hot(), LogisticRegression()).fit(X, y)
    rows = pd.DataFrame({"b": [1.0, 1.5, np.nan]})
    assert exported(FrozenEstimator(model), X, y)(rows) == pytest.approx(model.predict_proba(rows), abs=1e-5)


def logistic_loss(labels, margins):
    chances = 1 / (1 + np.exp(-margins))
    return chances - labels, chances * (1 - chances)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"objective": logistic_loss}, "objective"), ({"linear_tree": True}, "linear_tree")],
)
def test_a_booster_that_is_no_sum_of_logits_is_refused_by_name(settings, cause):
    X, y = amounts(60, 1)
    model = clone(LIGHTGBM).set_params(**settings)
    for own in (model, FrozenEstimator(clone(model).fit(X, y))):
        with pytest.raises(ExportError, match=f"'own'.*its {cause}"):
            TruthSerumClassifier([("own", own)]).fit(X, y)


def test_a_frozen_model_on_an_array_with_only_scores_keeps_its_labels():
    X, y = loans(200, seed=1)
    X = X[["age", "branch"]].to_numpy(dtype=float)
    model = SVC(gamma=0.1).fit(X[:100], y[:100])
    ensemble = joined(FrozenEstimator(model), X[100:], y[100:])
    assert [int(why.votes["own"]) for _, why in ensemble.explain(X)] == model.predict(X).tolist()


@pytest.mark.slow
def test_a_pipeline_that_picks_by_name_is_measured_out_of_fold_and_served(tmp_path):
    X, y = loans(120, seed=1)
    noise = np.random.default_rng(0).permutation(y)
    own = make_pipeline(encoded(one_hot()), RandomForestClassifier(20, random_state=0))
    ensemble = TruthSerumClassifier([("own", own), ("plain", LogisticRegression())]).fit(X, noise)
    assert not any("ready-made" in notice for notice in ensemble.notices_)
    (own,) = (voter for voter in ensemble.figures_.voters if voter.name == "own")
    assert own.right / own.voted < 0.75
    ensemble.save("loans", tmp_path)
    assert (
        truthserum.load("loans", tmp_path).predict(X)["label"].astype(int).tolist()
        == ensemble.predict(X).tolist()
    )
    assert (pickle.loads(pickle.dumps(ensemble)).predict_proba(X) == ensemble.predict_proba(X)).all()


def test_columns_that_are_picked_by_position_are_the_users_own():
    X, _ = loans(60, seed=1)
    by_purpose = make_pipeline(make_column_transformer((one_hot(), [0])), LogisticRegression(C=100))
    X, y = X[["purpose", "age"]], (X["purpose"] == "car").astype(int)
    assert np.round(own_chances(joined(by_purpose, X, y), X)).tolist() == y.tolist()


@pytest.mark.slow
def test_reasons_see_through_an_own_voter():
    X, y = loans(300, seed=1)
    model = make_pipeline(
        make_column_transformer(("passthrough", ["age"])), HistGradientBoostingClassifier()
    ).fit(X, y)
    ensemble = TruthSerumClassifier([("own", FrozenEstimator(model))]).fit(*loans(150, seed=2))
    ((decision, _),) = ensemble.explain(X.assign(age=74)[:1], reasons=1)
    assert (decision.label, decision.reasons[0].column) == ("1", "age")


@pytest.mark.slow
def test_it_abstains_where_the_model_would_raise_an_error():
    X, y = loans(200, seed=1)
    ensemble = joined(FrozenEstimator(clone(MODELS["ordinal"]).fit(*loans(200, seed=2))), X, y)
    rows = X[:2].assign(purpose=["boat", "car"])
    assert np.isnan(own_chances(ensemble, rows)).tolist() == [True, False]


def test_what_cannot_join_is_refused_with_the_cause():
    X, y = loans(80, seed=1)
    model = FrozenEstimator(clone(MODELS["logistic"]).fit(X, y))
    with pytest.raises(ExportError, match=r"'own'.*'age', which X lacks"):
        joined(model, X.drop(columns="age"), y)
    with pytest.raises(InputError, match="probabilities for '0', '1', and the classes are 'bad', 'good'"):
        joined(model, X, y.map({0: "good", 1: "bad"}))
    with pytest.raises(ExportError, match=r"'own'.*FunctionTransformer"):
        joined(
            make_pipeline(encoded(one_hot(), FunctionTransformer(np.log1p)), RandomForestClassifier(3)), X, y
        )
