import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from tests.support import credit_rows
from truthserum.errors import ExportError, InputError
from truthserum.inference.model import Model
from truthserum_training import TruthSerumClassifier


def small_panel():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return TruthSerumClassifier([("linear", LogisticRegression()), ("tree", tree), ("bayes", GaussianNB())])


def frame(rows, seed):
    table = pd.DataFrame(credit_rows(rows, seed)).astype({"purpose": "category", "savings": "Float64"})
    return table.drop(columns="risk"), table["risk"]


@pytest.mark.slow
def test_scikit_learns_checks_pass():
    results = check_estimator(small_panel(), on_skip=None, on_fail=None)
    assert [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ] == []
    assert len(results) > 40


def test_a_frame_trains_explains_and_saves_a_bundle_that_answers_alike(tmp_path):
    (rows, labels), (fresh, _) = frame(200, 0), frame(60, 1)
    classifier = small_panel().fit(rows, labels, unlabeled=frame(30, 2)[0])
    assert classifier.save("credit", tmp_path) == 1
    model = Model.load(tmp_path / "credit" / "1")
    served, _ = model.answer(model.encoder.encode_rows(credit_rows(60, 1)))
    assert model.manifest.reference_rows == 230
    assert classifier.predict(fresh).tolist() == [decision.label for decision in served]
    np.testing.assert_allclose(
        classifier.predict_proba(fresh).max(axis=1), [d.confidence for d in served], 1e-6
    )
    decision, why = classifier.explain(fresh[:1])[0]
    assert (decision.label, list(why.votes)) == (served[0].label, ["linear", "tree", "bayes"])


def test_labels_come_back_as_they_were_given():
    labels = np.resize([-1, 7, 40], 60)
    rows = np.random.default_rng(0).normal(labels[:, None], 0.5, (60, 2))
    np.testing.assert_array_equal(small_panel().fit(rows, labels).predict(rows), labels)


@pytest.mark.slow
def test_voters_are_tuned_and_dropped_as_in_a_voting_classifier():
    search = GridSearchCV(
        small_panel().set_params(bayes="drop"), {"tree__max_depth": [1, 2]}, cv=2, error_score="raise"
    )
    fitted = search.fit(*frame(80, 0)).best_estimator_.named_estimators_
    assert list(fitted) == ["linear", "tree"]
    assert fitted.tree.max_depth == search.best_params_["tree__max_depth"]


@pytest.mark.slow
def test_costs_and_the_objective_move_the_decisions_and_unsure_rows_are_referred():
    (rows, labels), (fresh, truth) = frame(400, 0), frame(400, 1)
    plain, costly, careful = (
        small_panel().set_params(**parameters).fit(rows, labels)
        for parameters in ({}, {"costs": {("bad", "good"): 10}}, {"objective": "balanced", "max_error": 0.15})
    )
    missed = [np.mean(model.predict(fresh)[truth == "bad"] == "good") for model in (plain, costly)]
    assert missed[1] < missed[0] / 2
    assert careful.figures_.objective.name == "balanced"
    referred = careful.referred(fresh)
    assert referred.any()
    assert not plain.referred(fresh).any()
    assert np.mean((careful.predict(fresh) != truth)[~referred]) <= 0.15


def test_a_group_is_held_out_together():
    """Each patient's label is a coin's toss, which only their other visits give away."""
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 4)
    rows = random.normal(size=(60, 3))[patients] + random.normal(0, 0.01, (240, 3))
    labels = random.integers(2, size=60)[patients]
    classifier = TruthSerumClassifier([("nearest", KNeighborsClassifier(1))])
    assert classifier.fit(rows, labels).figures_.rules["majority"].accuracy.value > 0.9
    grouped = classifier.fit(rows, labels, groups=[f"patient {number}" for number in patients])
    assert grouped.figures_.rules["majority"].accuracy.value < 0.7


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"objective": "f1"}, None, "objective must be one of accuracy, balanced"),
        ({"costs": {"ab": 5}}, None, "costs maps"),
        ({"costs": [[0, 1], [5, 0]]}, None, "costs maps"),
        ({"costs": {("bad", "fine"): 5}}, None, "'fine', which is none of the classes"),
        ({}, [None, *range(39)], "groups has a missing value"),
    ],
)
def test_bad_parameters_are_refused(parameters, groups, message):
    with pytest.raises(InputError, match=message):
        small_panel().set_params(**parameters).fit(*frame(40, 0), groups=groups)


def test_saving_what_was_fitted_on_an_array_warns_that_its_columns_have_no_names(tmp_path):
    classifier = small_panel().fit(np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2)
    with pytest.warns(UserWarning, match="columns have no names"):
        assert classifier.save("unnamed", tmp_path) == 1


@pytest.mark.parametrize("output", ["pandas", "default"])
def test_what_was_fitted_after_the_steps_of_a_pipeline_is_not_saved_without_them(output, tmp_path):
    rows, labels = frame(40, 0)
    rows, scaler = rows[["age"]], StandardScaler().set_output(transform=output)
    pipeline = make_pipeline(scaler, make_pipeline(TruthSerumClassifier([("bayes", GaussianNB())])))
    classifier = pipeline.fit(rows, labels)[-1][-1]
    with pytest.raises(ExportError, match="in a Pipeline after 'standardscaler', which"):
        pickle.loads(pickle.dumps(classifier)).save("scaled", tmp_path)
    assert not list(tmp_path.iterdir())
    assert make_pipeline("passthrough", classifier).fit(rows, labels)[-1].save("raw", tmp_path) == 1


class Unfittable(LogisticRegression):
    def fit(self, X, y):
        raise AssertionError("A later voter was fitted before the refusal.")


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(metric="manhattan"),
        GaussianProcessClassifier(optimizer=None),
    ],
)
def test_a_family_that_cannot_be_exported_is_refused_by_name_before_fitting(estimator):
    labels = np.resize([0, 1, 2], 60)
    rows = np.random.default_rng(0).normal(labels[:, None], 1, (60, 2))
    with pytest.raises(ExportError, match="Voter 'odd' cannot be exported"):
        TruthSerumClassifier([("odd", estimator), ("later", Unfittable())]).fit(rows, labels)
