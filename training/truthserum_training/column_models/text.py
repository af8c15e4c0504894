"""The network of a text column: an embedding for the panel, and a linear head that votes.

The head is logistic regression on terms weighted by their naive Bayes log-count ratios (Wang and Manning,
"Baselines and Bigrams", 2012). The embedding is latent semantic analysis, which needs no labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from truthserum.arrays import Floats, Integers
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum_training.column_models.linear import fit_head
from truthserum_training.column_models.network import EMBEDDING_DIMENSIONS, EMBEDDING_VARIANCE, ColumnNetwork
from truthserum_training.export.builder import GraphBuilder, floats, integers

_MOST_TERMS = 200_000
_MOST_HEAD_WEIGHTS = 2_000_000
_EMBEDDED_TERMS = 20_000
_SAMPLED_ROWS = 20_000
_FRAGMENT_WEIGHT = 0.5
_INVERSE_PENALTY = 30.0
_TINY = 1e-12
_PARITY_ROWS = 200
_PARITY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class _Projection:
    """A text's terms, each at its `emphasis` and together of unit length, times `weights`, plus `offsets`."""

    emphasis: Floats  # (terms,): the first terms of the vocabulary
    weights: Floats  # (terms, outputs)
    offsets: Floats  # (outputs,)

    def of(self, presence: sparse.csr_array) -> Floats:
        projected: Floats = _unit_rows(presence, self.emphasis) @ self.weights + self.offsets
        return projected


def fit_text_column(
    cells: Sequence[NDArray[Any]],
    labels: Integers,
    unlabeled_cells: Sequence[NDArray[Any]],
    *,
    classes: int,
    folds: Sequence[tuple[Integers, Integers]],
    seed: int,
) -> ColumnNetwork:
    """`cells` hold each row's hashed terms. Each fold is its training rows and its test rows."""
    texts = [*cells, *unlabeled_cells]
    sample = [texts[row] for row in np.random.default_rng(seed).permutation(len(texts))[:_SAMPLED_ROWS]]
    vocabulary = _vocabulary(sample, min(_MOST_TERMS, _MOST_HEAD_WEIGHTS // classes))
    base = np.where(vocabulary % 2, _FRAGMENT_WEIGHT, 1.0)
    embedding = _fit_embedding(_presence(sample, vocabulary[:_EMBEDDED_TERMS]), base[:_EMBEDDED_TERMS], seed)

    presence = _presence(cells, vocabulary)
    held_out = np.full((len(cells), classes), 1 / classes)
    for train, test in folds:
        head = _fit_head(presence[train], labels[train], base, classes)
        held_out[test] = softmax(head.of(presence[test]), axis=1)
    head = _fit_head(presence, labels, base, classes)

    graph = _graph(vocabulary, embedding, head)
    _check_parity(graph, [*sample[:_PARITY_ROWS], integers([])], vocabulary, embedding, head)
    return ColumnNetwork(graph, held_out)


def _vocabulary(cells: Sequence[NDArray[Any]], most: int) -> Integers:
    """The terms of two texts or more, most common first. It is never empty."""
    terms, counts = np.unique(np.concatenate([*cells, integers([0, 0])]), return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return terms[order[counts[order] > 1]]


def _presence(cells: Sequence[NDArray[Any]], vocabulary: Integers) -> sparse.csr_array:
    """(rows, terms): 1 where a text has a term."""
    order = np.argsort(vocabulary).astype(np.int32)
    ascending = vocabulary[order]
    rows = [np.empty(0, dtype=np.int32)]
    for terms in cells:
        places = np.searchsorted(ascending, terms).clip(max=len(order) - 1)
        rows.append(order[places[ascending[places] == terms]])
    ends = np.cumsum([len(row) for row in rows])
    ones = np.ones(ends[-1], dtype=np.float32)
    return sparse.csr_array((ones, np.concatenate(rows), ends), shape=(len(cells), len(vocabulary)))


def _unit_rows(presence: sparse.csr_array, emphasis: Floats) -> sparse.csr_array:
    lengths = np.sqrt(presence @ emphasis**2 + _TINY)
    values = emphasis[presence.indices] / np.repeat(lengths, np.diff(presence.indptr))
    return sparse.csr_array((values, presence.indices, presence.indptr), shape=presence.shape)


def _fit_embedding(presence: sparse.csr_array, base: Floats, seed: int) -> _Projection:
    rows = presence.shape[0]
    emphasis = base * (1 + np.log((1 + rows) / (1 + presence.sum(axis=0))))
    texts = _unit_rows(presence, emphasis)
    dimensions = max(1, min(EMBEDDING_DIMENSIONS, rows // 10, presence.shape[1]))
    axes = randomized_svd(texts, dimensions, n_iter=4, random_state=seed % 2**32)[2].T
    projected = texts @ axes
    # Texts that are all alike have no spread to stretch.
    stretch = np.sqrt(EMBEDDING_VARIANCE / max(projected.var(axis=0).sum(), 1e-3))
    return _Projection(emphasis, axes * stretch, -projected.mean(axis=0) * stretch)


def _fit_head(presence: sparse.csr_array, labels: Integers, base: Floats, classes: int) -> _Projection:
    emphasis, seen = base, np.unique(labels)
    if len(seen) > 1:
        counts = 1 + np.array([presence[labels == label].sum(axis=0) for label in seen], dtype=np.float64)
        # For two classes this spread is half the size of the log-count ratio.
        emphasis = base * np.log(counts / counts.sum(axis=1, keepdims=True)).std(axis=0)
    return _Projection(emphasis, *fit_head(_unit_rows(presence, emphasis), labels, classes, _INVERSE_PENALTY))


def _graph(vocabulary: Integers, embedding: _Projection, head: _Projection) -> bytes:
    graph = GraphBuilder()
    # One unknown term is added, since operators refuse an empty axis.
    cell = graph.op("Concat", graph.input("cell", np.int64, [None]), integers([-1]), axis=0)
    places = graph.op(
        "LabelEncoder",
        cell,
        domain="ai.onnx.ml",
        keys_int64s=vocabulary.tolist(),
        values_int64s=range(len(vocabulary)),
        default_int64=len(vocabulary),
    )
    graph.output("features", _project(graph, places, embedding), np.float32, [len(embedding.offsets)])
    probabilities = graph.op("Softmax", _project(graph, places, head), axis=0)
    graph.output("probabilities", probabilities, np.float32, [len(head.offsets)])
    return graph.serialise()


def _project(graph: GraphBuilder, places: str, projection: _Projection) -> str:
    """Terms past the projection's own look up a last row of zeros."""
    emphasis = projection.emphasis[:, None]
    places = graph.op("Min", places, integers([len(emphasis)]))

    def total(table: Floats) -> str:
        found = graph.op("Gather", floats(np.pad(table, ((0, 1), (0, 0)))), places)
        return graph.op("ReduceSum", found, integers([0]), keepdims=0)

    length = graph.op("Sqrt", graph.op("Add", total(emphasis**2), floats([_TINY])))
    return graph.op(
        "Add", graph.op("Div", total(emphasis * projection.weights), length), floats(projection.offsets)
    )


def _check_parity(
    content: bytes,
    cells: Sequence[NDArray[Any]],
    vocabulary: Integers,
    embedding: _Projection,
    head: _Projection,
) -> None:
    graph = Graph(content)
    found = [np.concatenate(graph.run(["features", "probabilities"], {"cell": cell})) for cell in cells]
    features = embedding.of(_presence(cells, vocabulary[: len(embedding.emphasis)]))
    expected = np.hstack([features, softmax(head.of(_presence(cells, vocabulary)), axis=1)])
    if not np.allclose(found, expected, rtol=_PARITY_TOLERANCE, atol=_PARITY_TOLERANCE):
        raise ExportError(
            "A text column's ONNX graph answers otherwise than the model that it was made from."
        )
