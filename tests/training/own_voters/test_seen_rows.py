"""A voter that has learned the training rows is refused, however it comes. An honestly better one is used."""

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.support import run
from truthserum import InputError, TrainingWarning
from truthserum_training import TruthSerumClassifier

SEEN = "'own' seems to have learned from the training rows"


def noisy(count, seed):
    """About 18% of the labels are beyond any model."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(count, 6)), columns=list("abcdef"))
    return X, (X.a + X.b + random.normal(0, 0.9, count) > 0).astype(int).to_numpy()


def chequered(count, seed):
    """A pattern that takes many rows to learn."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 12, (count, 2)), columns=list("ab"))
    return X, (np.sin(X.a) * np.sin(X.b) + random.normal(0, 0.05, count) > 0).astype(int).to_numpy()


def forest(**settings):
    return RandomForestClassifier(20, random_state=0, **settings)


def fit(own, X, y, **options):
    return TruthSerumClassifier([("own", own), ("plain", LogisticRegression())]).fit(X, y, **options)


@pytest.mark.parametrize(
    ("model", "seen", "sign"),
    [
        (DecisionTreeClassifier(random_state=0), 300, "almost never wrong"),
        (KNeighborsClassifier(), 300, "lean towards their labels"),
        (DecisionTreeClassifier(random_state=0), 240, "moved a little"),
        pytest.param(forest(min_samples_leaf=5), 300, "lean towards their labels", marks=pytest.mark.slow),
        pytest.param(HistGradientBoostingClassifier(), 240, "", marks=pytest.mark.slow),
    ],
)
def test_a_frozen_model_that_saw_the_rows_is_refused(model, seen, sign):
    X, y = noisy(300, 0)
    with pytest.raises(InputError, match=f"{SEEN}: .*{sign}"):
        fit(FrozenEstimator(model.fit(X[:seen], y[:seen])), X, y)


@pytest.mark.slow
@pytest.mark.parametrize(("seen", "part"), [(slice(200), "first"), (slice(300, None), "last")])
def test_so_is_one_that_saw_only_the_start_or_the_end_of_the_table(seen, part):
    X, y = noisy(500, 0)
    with pytest.raises(InputError, match=f"{SEEN}: .*in the table's {part} third"):
        fit(FrozenEstimator(forest().fit(X[seen], y[seen])), X, y)


@pytest.mark.slow
def test_so_is_one_inside_a_pipeline_or_a_calibrator():
    X, y = noisy(300, 0)
    pipeline = make_pipeline(StandardScaler(), forest()).fit(X, y)
    for own in (
        make_pipeline(StandardScaler(), FrozenEstimator(pipeline[-1])),
        CalibratedClassifierCV(FrozenEstimator(pipeline)),
    ):
        with pytest.raises(InputError, match=SEEN):
            fit(own, X, y)


@pytest.mark.slow
def test_so_are_its_graph_and_its_scores_unless_the_rows_are_said_to_be_unseen(tmp_path):
    X, y = noisy(300, 0)
    model = make_pipeline(make_column_transformer(("passthrough", list(X))), forest(min_samples_leaf=3))
    model.fit(X, y)
    (tmp_path / "own.onnx").write_bytes(to_onnx(model, X[:1].astype(np.float32)).SerializeToString())
    X.assign(p=model.predict_proba(X)[:, 1], y=y).to_csv(tmp_path / "rows.csv", index=False)
    train = ["train", tmp_path / "rows.csv", "--target", "y", "--name", "m", "--models", tmp_path]
    train += ["--fresh", "--panel", "none"]
    for flags in (["--scores", "own:1=p"], ["--voter", f"own={tmp_path}/own.onnx", "--ignore", "p"]):
        assert SEEN in run(*train, *flags, succeeds=False).stderr
        assert "ready-made" not in run(*train, *flags, "--unseen-by", "own").stderr
    assert "unseen by 'other'" in run(*train, *flags, "--unseen-by", "other", succeeds=False).stderr


@pytest.mark.slow
def test_an_honestly_better_model_is_trusted_and_fit_warns_of_its_notices():
    better = FrozenEstimator(forest().fit(*chequered(4000, 1)))
    with pytest.warns(TrainingWarning, match="'own' came ready-made"):
        ensemble = fit(better, *chequered(200, 0))
    fresh = ensemble.score(*chequered(1000, 2))
    assert fresh > 0.88
    assert ensemble.figures_.rules["verdict"].accuracy.value == pytest.approx(fresh, abs=0.05)


@pytest.mark.slow
def test_the_users_word_spares_a_model_the_check():
    X, y = chequered(200, 0)
    ensemble = fit(FrozenEstimator(DecisionTreeClassifier().fit(X, y)), X, y, unseen_by=["own"])
    assert not any("ready-made" in notice for notice in ensemble.notices_)


def test_a_voter_may_not_read_a_column_whose_blanks_give_the_target_away():
    X, y = noisy(200, 0)
    own = make_pipeline(make_column_transformer(("passthrough", ["recovered"])), DecisionTreeClassifier())
    with pytest.raises(InputError, match=r"'recovered' gives the target away.*voter of your own"):
        fit(own, X.assign(recovered=X.f.where(y == 1)), y)
