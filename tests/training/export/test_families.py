"""Every family's graph answers as scikit-learn does, the cases that stock converters get wrong among them."""

from dataclasses import replace

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum_training.export import estimators, linear
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.parity import check_parity
from truthserum_training.export.voter import write_voter
from truthserum_training.panel.compressor import Compressor
from truthserum_training.panel.members import Member
from truthserum_training.panel.voters import fit_voter

FAMILIES = {
    "tree": DecisionTreeClassifier(random_state=0),
    "forest with tied votes": RandomForestClassifier(4, random_state=0),
    "extra trees with mixed leaves": ExtraTreesClassifier(5, max_leaf_nodes=6, random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3),
    "logistic regression": LogisticRegression(),
    "discriminant": LinearDiscriminantAnalysis(),
    "perceptron": Perceptron(),
    "ridge": RidgeClassifier(),
    "sgd": SGDClassifier(random_state=0),
    "linear svc": LinearSVC(),
    "rbf svm": SVC(),
    "svm that breaks ties": SVC(kernel="linear", break_ties=True),
    "lightgbm": LGBMClassifier(n_estimators=6, min_child_samples=3, verbose=-1, n_jobs=1),
    "xgboost": XGBClassifier(n_estimators=6, n_jobs=1),
    "catboost": CatBoostClassifier(6, depth=3, verbose=False, allow_writing_files=False, thread_count=1),
    "linear svm": SVC(kernel="linear"),
    "polynomial svm": NuSVC(nu=0.3, kernel="poly", coef0=1),
    "sigmoid svm": SVC(kernel="sigmoid"),
    "mlp": MLPClassifier((8, 4), activation="tanh", max_iter=30, random_state=0),
    "naive bayes": GaussianNB(),
    "knn": KNeighborsClassifier(4),
    "weighted knn": make_pipeline(Compressor(), KNeighborsClassifier(weights="distance")),
    "lightgbm with zeros missing": LGBMClassifier(
        n_estimators=6, min_child_samples=3, zero_as_missing=True, sigmoid=2, verbose=-1, n_jobs=1
    ),
    "xgboost with zeros missing": XGBClassifier(n_estimators=6, missing=0, base_score=0.3, n_jobs=1),
    "calibrated svm": CalibratedClassifierCV(SVC(), cv=2),
    "calibrated forest": CalibratedClassifierCV(
        RandomForestClassifier(3, random_state=0), method="isotonic", cv=2
    ),
    "tempered ridge": CalibratedClassifierCV(RidgeClassifier(), method="temperature", cv=2),
    "tempered bayes": CalibratedClassifierCV(GaussianNB(), method="temperature", cv=2),
    "calibrated stock boosting": CalibratedClassifierCV(GradientBoostingClassifier(n_estimators=3), cv=2),
    "search": GridSearchCV(make_pipeline(Compressor(), SVC()), {"svc__C": [0.1, 1]}, cv=2),
    "stock scaler": make_pipeline(StandardScaler(), LogisticRegression()),
    "stock adaboost": AdaBoostClassifier(n_estimators=5, random_state=0),
    "stock boosting": GradientBoostingClassifier(n_estimators=5, random_state=0),
    "stock bernoulli": BernoulliNB(),
    "stock quadratic": QuadraticDiscriminantAnalysis(reg_param=0.1),
}


def blobs(rows, seen, seed):
    random = np.random.default_rng(seed)
    labels = np.resize(seen, rows)
    return (random.normal(size=(rows, 4)) + labels[:, None] * [0.6, -0.4, 0, 0]).astype(np.float32), labels


def exported(voter, features):
    graph = GraphBuilder()
    vote, scores = write_voter(graph, voter, graph.input("features", np.float32, [None, 4]))
    graph.output("vote", vote, np.int64, [None, 1])
    graph.output("scores", scores, np.float32, [None, voter.classes])
    votes, probabilities = Graph(graph.serialise()).run(["vote", "scores"], {"features": features})
    return votes[:, 0], probabilities


@pytest.mark.parametrize(("seen", "classes"), [([0, 1], 2), ([0, 1, 2], 3), ([0, 2, 3, 4], 5), ([1, 2], 3)])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_graph_votes_as_scikit_learn_predicts(family, seen, classes):
    features, labels = blobs(60, seen, seed=0)
    voter = replace(
        fit_voter(Member(family, FAMILIES[family]), features, labels, classes=classes, seed=0), scale=1.7
    )
    rows = np.vstack([features, blobs(200, seen, seed=1)[0], features * np.float32([0, 1, 0, 1])])
    votes, probabilities = exported(voter, rows)
    np.testing.assert_array_equal(votes, voter.seen[voter.estimator.predict(rows.astype(float)).ravel()])
    # A polynomial kernel multiplies float32's rounding.
    tolerance = 2e-3 if "poly" in family else 2e-4
    np.testing.assert_allclose(probabilities, voter.probabilities(voter.opinion(rows)), atol=tolerance)
    check_parity([voter], features)


def test_a_voter_that_saw_one_class_always_votes_for_it():
    features, labels = blobs(20, [2], seed=0)
    voter = fit_voter(Member("forest", RandomForestClassifier(3)), features, labels, classes=3, seed=0)
    votes, probabilities = exported(voter, features)
    assert votes.tolist() == [2] * 20
    assert probabilities.tolist() == [[0, 0, 1]] * 20


def test_a_converter_that_inverts_the_vote_fails_the_export(monkeypatch):
    def inverted(graph, model, features):
        return linear.write_logistic(graph, model, graph.op("Neg", features))

    monkeypatch.setitem(estimators._LOGIT_WRITERS, LogisticRegression, inverted)
    features, labels = blobs(60, [0, 1], seed=0)
    voter = fit_voter(Member("careful", LogisticRegression()), features, labels, classes=2, seed=0)
    with pytest.raises(ExportError, match=r"'careful'.* differs from scikit-learn on \d+ of 120 rows"):
        check_parity([voter], features)
