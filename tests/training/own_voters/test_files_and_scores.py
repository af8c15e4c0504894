import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import BooleanTensorType, Int64TensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import truthserum
from tests.support import credit_rows, run
from truthserum import InputError


def loans(count, seed):
    return pd.DataFrame(credit_rows(count, seed)).rename(columns={"age": "age in years"})


@pytest.fixture(scope="module")
def legacy():
    frame = loans(300, seed=5)
    X = frame[["age in years", "purpose"]]
    steps = make_column_transformer((StandardScaler(), [0]), (OneHotEncoder(), [1]))
    model = make_pipeline(steps, LogisticRegression()).fit(X, frame["risk"])
    return model, to_onnx(model, X[:1], target_opset={"": 21, "ai.onnx.ml": 3})


def train(folder, *flags, frame=None, succeeds=True):
    (loans(80, seed=1) if frame is None else frame).to_csv(data := folder / "loans.csv", index=False)
    return run("train", data, *flags, "--name", "loans", "--models", folder, succeeds=succeeds)


def with_graph(folder, graph, *flags, **options):
    (folder / "own.onnx").write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
    return train(folder, "--target", "risk", "--voter", f"legacy={folder}/own.onnx", *flags, **options)


@pytest.mark.slow
def test_a_graph_from_elsewhere_joins_the_panel_and_the_bundle(legacy, tmp_path):
    model, graph = legacy
    assert (
        "'legacy' came ready-made"
        in with_graph(tmp_path, graph, "--panel", "ucm", "--ignore", "purpose").stderr
    )
    (tmp_path / "own.onnx").unlink()
    fresh = loans(40, seed=2)
    fresh.loc[7, "purpose"], fresh.loc[9, "age in years"] = "boat", None
    found = [why.probabilities["legacy"] for _, why in truthserum.load("loans", tmp_path).explain(fresh)]
    assert [row for row, own in enumerate(found) if own is None] == [7, 9]
    expected = model.predict_proba(fresh.drop([7, 9])[["age in years", "purpose"]])[:, 0]
    assert [own["bad"] for own in found if own] == pytest.approx(expected, abs=2e-4)


def chances_of_bad(folder, rows):
    explained = truthserum.load("loans", folder).explain(rows)
    return [(why.probabilities["legacy"] or {}).get("bad") for _, why in explained]


@pytest.mark.slow
def test_inputs_are_found_by_their_converted_names_and_take_only_what_their_types_hold(tmp_path):
    frame = loans(80, seed=1)
    frame = pd.DataFrame(
        {
            "Age (years)": frame["age in years"],
            "2nd + home?": frame["purpose"] == "car",
            "risk": frame["risk"],
        }
    )
    X = frame.drop(columns="risk")
    model = make_pipeline(
        make_column_transformer((StandardScaler(), [0]), ("passthrough", [1])), LogisticRegression()
    )
    types = [Int64TensorType([None, 1]), BooleanTensorType([None, 1])]
    with_graph(
        tmp_path,
        to_onnx(model.fit(X, frame["risk"]), initial_types=list(zip(X, types, strict=True))),
        "--panel",
        "none",
        frame=frame,
    )
    rows = [
        dict(zip(X, cells, strict=True))
        for cells in [(30, True), (60.0, "false"), (29.9, True), (30, None), (None, True)]
    ]
    expected = model.predict_proba(pd.DataFrame([(30, True), (60, False)], columns=X.columns))[:, 0]
    assert chances_of_bad(tmp_path, rows) == [
        *(pytest.approx(one, abs=2e-4) for one in expected),
        None,
        None,
        None,
    ]


@pytest.mark.slow
def test_text_is_lowered_with_no_locale_installed(tmp_path):
    frame = loans(40, seed=1)
    frame["note"] = frame["purpose"].map({"car": "Überfällige Rate"}).fillna("pünktliche Rate")
    model = make_pipeline(make_column_transformer((TfidfVectorizer(), "note")), LogisticRegression())
    model.fit(frame[["note"]], frame["risk"])
    options = {TfidfVectorizer: {"separators": [" "], "locale": "xx_XX.UTF-8"}}
    graph = to_onnx(model, initial_types=[("note", StringTensorType([None, 1]))], options=options)
    with_graph(tmp_path, graph, "--panel", "none", frame=frame)
    rows = frame[:2].assign(note=["ÜBERFÄLLIGE RATE", "Pünktliche Rate"])
    assert chances_of_bad(tmp_path, rows) == pytest.approx(
        model.predict_proba(rows[["note"]])[:, 0], abs=2e-4
    )


def by_hand(*nodes, width=1, classes=("bad", "good")):
    scores = helper.make_node(
        "LinearClassifier",
        ["x"],
        ["label", "probabilities"],
        domain="ai.onnx.ml",
        classlabels_strings=classes,
        coefficients=[0.1, -0.1] * width,
        intercepts=[0.0, 0.0],
        post_transform="SOFTMAX",
    )
    graph = helper.make_graph(
        [*(nodes or [helper.make_node("Identity", ["age_in_years"], ["x"])]), scores],
        "own",
        [helper.make_tensor_value_info("age_in_years", TensorProto.FLOAT, [None, width])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, 2])],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def reading_a_file():
    weights = onnx.TensorProto(
        name="w", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL
    )
    weights.external_data.add(key="location", value="loans.csv")
    return by_hand(
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("Mul", ["age_in_years", "w"], ["x"]),
    )


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (b"age,purpose\n1,2", "not an ONNX file"),
        (reading_a_file(), "other files"),
        (by_hand(width=3), "one input for each column"),
        (by_hand(classes=["no", "yes"]), "the classes are 'bad', 'good'"),
        (
            by_hand(helper.make_node("Softmax", ["age_in_years"], ["x"], axis=0)),
            "depends on the rows that come with it",
        ),
        (by_hand(helper.make_node("Unheard", ["age_in_years"], ["x"])), "onnxruntime refuses it"),
    ],
    ids=["not ONNX", "external data", "a matrix", "other classes", "batch-mates", "unknown operator"],
)
def test_a_graph_that_does_not_fit_is_refused_with_the_cause(graph, cause, tmp_path):
    assert cause in with_graph(tmp_path, graph, succeeds=False).stderr
    assert not (tmp_path / "loans").exists()


def test_an_input_that_is_no_column_is_named(tmp_path):
    frame = loans(40, seed=1).drop(columns="age in years")
    assert (
        "input 'age_in_years' is none of"
        in with_graph(tmp_path, by_hand(), frame=frame, succeeds=False).stderr
    )


def test_an_input_that_could_be_two_columns_is_refused(tmp_path):
    frame = loans(40, seed=1).assign(age_in_years=1)
    assert "could be any of" in with_graph(tmp_path, by_hand(), frame=frame, succeeds=False).stderr


@pytest.mark.slow
def test_scores_vote_with_their_probabilities_in_files_and_requests(tmp_path):
    frame = loans(200, seed=1)
    frame["p"] = np.where(frame["risk"] == "bad", 0.6, 0.4) + np.random.default_rng(0).uniform(
        -0.15, 0.15, 200
    )
    train(tmp_path, "--target", "risk", "--scores", "llama3:8b:bad=p", "--panel", "none", frame=frame)
    model = truthserum.load("loans", tmp_path)
    rows = [{**frame.iloc[0], "p": cell} for cell in (0.9, "20%", None)]
    found = [(decision.label, why.probabilities["llama3:8b"]) for decision, why in model.explain(rows)]
    assert found[:2] == [("bad", {"bad": 0.9, "good": 0.1}), ("good", {"bad": 0.2, "good": 0.8})]
    assert found[2][1] is None
    with pytest.raises(InputError, match=r"'p'.*not a probability"):
        model.predict([{**rows[0], "p": 90}])


@pytest.mark.slow
def test_a_blank_score_gets_what_the_others_leave(tmp_path):
    frame = loans(40, seed=1).assign(p=np.linspace(0, 1, 40), q=np.linspace(1, 0, 40))
    flags = ["--scores", "legacy:bad=p", "--scores", "legacy:good=q", "--panel", "none"]
    train(tmp_path, "--target", "risk", *flags, frame=frame)
    rows = frame[:3].assign(p=[0.2, None, None], q=[None, 0.3, None])
    assert chances_of_bad(tmp_path, rows) == [0.2, 0.7, None]


@pytest.mark.slow
def test_scores_need_no_target(tmp_path):
    random = np.random.default_rng(0)
    truth = random.random(600) < 0.5
    flags, columns = [], {}
    for voter, noise in {"a": 0.5, "b": 0.5, "c": 0.6, "d": 5, "e": 5}.items():
        chance = 1 / (1 + np.exp(-2 * (truth - 0.5 + random.normal(0, noise, 600))))
        columns |= {f"{voter}_yes": chance, f"{voter}_no": 1 - chance}
        flags += ["--scores", f"{voter}:yes={voter}_yes", "--scores", f"{voter}:no={voter}_no"]
    train(tmp_path, *flags, frame=pd.DataFrame(columns))
    found = truthserum.load("loans", tmp_path).predict(pd.DataFrame(columns))
    assert ((found["label"] == "yes") == truth).mean() > ((found["majority"] == "yes") == truth).mean() + 0.03
