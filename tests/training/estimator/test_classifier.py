import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from tests.support import credit_rows
from truthserum.errors import ExportError
from truthserum.inference.model import Model
from truthserum_training import TruthSerumClassifier


def small_panel():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return TruthSerumClassifier([("linear", LogisticRegression()), ("tree", tree), ("bayes", GaussianNB())])


def frame(rows, seed):
    table = pd.DataFrame(credit_rows(rows, seed)).astype({"purpose": "category", "savings": "Float64"})
    return table.drop(columns="risk"), table["risk"]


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


def test_voters_are_tuned_and_dropped_as_in_a_voting_classifier():
    search = GridSearchCV(
        small_panel().set_params(bayes="drop"), {"tree__max_depth": [1, 2]}, cv=2, error_score="raise"
    )
    fitted = search.fit(*frame(80, 0)).best_estimator_.named_estimators_
    assert list(fitted) == ["linear", "tree"]
    assert fitted.tree.max_depth == search.best_params_["tree__max_depth"]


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
