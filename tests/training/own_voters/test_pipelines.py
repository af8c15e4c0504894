"""A user's own model answers inside a bundle as it does outside, on rows that it has not seen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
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
from truthserum_training import TruthSerumClassifier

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
    return TruthSerumClassifier([("own", own), ("plain", LogisticRegression())]).fit(X, y)


def own_chances(ensemble, X):
    return [
        (explanation.probabilities["own"] or {"1": np.nan})["1"] for _, explanation in ensemble.explain(X)
    ]


@pytest.mark.parametrize("name", MODELS)
def test_a_frozen_pipeline_answers_as_it_did(name):
    model = clone(MODELS[name]).fit(*loans(300, seed=1))
    ensemble, (fresh, _) = joined(FrozenEstimator(model), *loans(60, seed=2)), loans(150, seed=3)
    assert own_chances(ensemble, fresh) == pytest.approx(model.predict_proba(fresh)[:, 1], abs=2e-4)


def test_lightgbm_keeps_its_native_categories():
    (X, y), (fresh, truth) = loans(400, seed=1), loans(100, seed=2)
    X, fresh = (frame.astype({"purpose": "category", "branch": "category"}) for frame in (X, fresh))
    model = clone(LIGHTGBM).fit(X, y)
    assert "==" in str(model.booster_.dump_model())
    ensemble = joined(FrozenEstimator(model), fresh, truth)
    assert own_chances(ensemble, X) == pytest.approx(model.predict_proba(X)[:, 1], abs=2e-4)


def test_a_frozen_model_on_an_array_with_only_scores_keeps_its_labels():
    X, y = loans(200, seed=1)
    X = X[["age", "branch"]].to_numpy(dtype=float)
    model = SVC(gamma=0.1).fit(X[:100], y[:100])
    ensemble = joined(FrozenEstimator(model), X[100:], y[100:])
    assert [int(why.votes["own"]) for _, why in ensemble.explain(X)] == model.predict(X).tolist()


def test_a_pipeline_that_picks_by_name_is_measured_out_of_fold_and_served(tmp_path):
    X, y = loans(120, seed=1)
    noise = np.random.default_rng(0).permutation(y)
    ensemble = joined(make_pipeline(encoded(one_hot()), RandomForestClassifier(20, random_state=0)), X, noise)
    (own,) = (voter for voter in ensemble.figures_.voters if voter.name == "own")
    assert own.right / own.voted < 0.75
    assert not any("ready-made" in notice for notice in ensemble.notices_)
    ensemble.save("loans", tmp_path)
    assert (
        truthserum.load("loans", tmp_path).predict(X)["label"].astype(int).tolist()
        == ensemble.predict(X).tolist()
    )
    assert (pickle.loads(pickle.dumps(ensemble)).predict_proba(X) == ensemble.predict_proba(X)).all()


def test_reasons_see_through_an_own_voter():
    X, y = loans(300, seed=1)
    model = make_pipeline(
        make_column_transformer(("passthrough", ["age"])), HistGradientBoostingClassifier()
    ).fit(X, y)
    ensemble = TruthSerumClassifier([("own", FrozenEstimator(model))]).fit(*loans(150, seed=2))
    ((decision, _),) = ensemble.explain(X.assign(age=74)[:1], reasons=1)
    assert (decision.label, decision.reasons[0].column) == ("1", "age")


def test_it_abstains_where_the_model_would_raise_an_error():
    X, y = loans(200, seed=1)
    ensemble = joined(FrozenEstimator(clone(MODELS["ordinal"]).fit(X, y)), X, y)
    rows = X[:2].assign(purpose=["boat", "car"])
    assert np.isnan(own_chances(ensemble, rows)).tolist() == [True, False]


def test_a_voter_that_has_seen_the_rows_is_named():
    X, y = loans(300, seed=1)
    forest = FrozenEstimator(make_pipeline(picked(), RandomForestClassifier(30, random_state=0)).fit(X, y))
    assert "'own' is suspiciously right" in " ".join(joined(forest, X, y).notices_)
    fair = FrozenEstimator(clone(MODELS["logistic"]).fit(X, y))
    notices = " ".join(joined(fair, *loans(300, seed=2)).notices_)
    assert ("came ready-made" in notices, "suspiciously" in notices) == (True, False)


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
