import numpy as np
import pytest

from tests.support import fit_rows
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum.inference.model import Model
from truthserum.parsing.text import terms_of
from truthserum_training.column_models import text
from truthserum_training.column_models.text import fit_text_column

HALVES = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]
SCRIPTS = {
    "Latin": (" ", "fine awful dull the a film was very plot and"),
    "Cyrillic": (" ", "хорошо ужасно скучно это был фильм очень сюжет"),
    "Chinese": ("", "很好 糟糕 无聊 这部 电影 真的 非常 情节"),
    "Hindi": (" ", "अच्छा बुरा उबाऊ यह फ़िल्म बहुत कहानी थी"),
}


def texts_in(script, classes=2):
    """The first words of a script mark the classes."""
    gap, words = SCRIPTS[script][0], SCRIPTS[script][1].split()
    random, labels = np.random.default_rng(0), np.arange(60) % classes
    return [
        gap.join(random.permutation([words[label], *random.choice(words[3:], 5)])) for label in labels
    ], labels


def fit(texts, labels, classes=2):
    return fit_text_column(list(map(terms_of, texts)), labels, [], classes=classes, folds=HALVES, seed=0)


def answer(network, cell):
    return Graph(network.graph).run(["features", "probabilities"], {"cell": terms_of(cell)})


@pytest.mark.parametrize(("script", "classes"), [("Latin", 3), ("Cyrillic", 2), ("Chinese", 3), ("Hindi", 2)])
def test_any_script_is_learned(script, classes):
    texts, labels = texts_in(script, classes)
    network = fit(texts, labels, classes)
    assert (network.held_out.argmax(axis=1) == labels).all()
    assert answer(network, texts[1])[1].argmax() == 1


def test_labels_reach_neither_the_embedding_nor_their_own_held_out_rows():
    texts, labels = texts_in("Latin")
    flipped = np.concatenate([1 - labels[:30], labels[30:]])
    one, other = fit(texts, labels), fit(texts, flipped)
    assert answer(one, texts[0])[0].tolist() == answer(other, texts[0])[0].tolist()
    assert one.held_out[:30].tolist() == other.held_out[:30].tolist()


@pytest.mark.parametrize("texts", [texts_in("Latin")[0], ["same"] * 60, [""] * 60])
def test_odd_texts_and_a_class_of_one_row_give_finite_answers(texts):
    network = fit(texts, np.array([2] + [0] * 59), classes=3)
    for cell in ("", "never seen \ud800", "the " * 50_000):
        features, probabilities = answer(network, cell)
        assert np.isfinite(features).all()
        assert probabilities.sum() == pytest.approx(1)
    assert network.held_out.sum(axis=1) == pytest.approx(1)


def test_a_graph_that_differs_fails_the_export(monkeypatch):
    write = text._graph
    monkeypatch.setattr(text, "_graph", lambda vocabulary, *rest: write(vocabulary[::-1], *rest))
    with pytest.raises(ExportError):
        fit(*texts_in("Latin"))


@pytest.mark.slow
def test_a_text_column_alone_trains_and_answers():
    texts, labels = texts_in("Chinese")
    rows = [{"review": review, "y": "好坏"[label]} for review, label in zip(texts, labels, strict=True)]
    model = Model(fit_rows(rows, target="y", panel="ucm"))
    decisions, _ = model.answer(
        model.encoder.encode_rows([{"review": r} for r in ("电影很好", "真的糟糕", None)])
    )
    assert [decision.label for decision in decisions[:2]] == ["好", "坏"]
    assert [warning.code for warning in decisions[2].warnings] == ["missing"]
