"""Checking that each voter's graph answers as scikit-learn does. Converters have been silently wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from truthserum.arrays import Flags, Floats, Integers, in_chunks
from truthserum.errors import ExportError
from truthserum.inference.graphs import Graph
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.voter import write_voter
from truthserum_training.panel.families import final_step, through_steps
from truthserum_training.panel.voters import Voter, quietly_on_one_thread

_MOST_ROWS = 500
TOLERANCE = 2e-3
_NUDGE = 1e-5
_NUDGES = 32


def check_parity(voters: Sequence[Voter], features: Floats) -> None:
    """Raise ExportError unless each voter's graph gives its votes and probabilities, boundaries aside."""
    rows = _with_crosses(features[: _MOST_ROWS // 2])
    for voter in voters:
        with quietly_on_one_thread():
            wrong = sum(_mismatches(voter, *answers) for answers in _run_exported(voter, rows))
        if wrong:
            raise ExportError(
                f"Voter {voter.member.name!r} cannot be exported: its ONNX graph differs from scikit-learn "
                f"on {wrong} of {len(rows)} rows."
            )


def _with_crosses(rows: Floats) -> Floats:
    """Trees and KNN have memorised the training rows, so add rows that they have not seen.

    Some have zeros, which stand for blanks among the features, and which a booster may take as missing.
    """
    own = np.random.default_rng(0).random(rows.shape) < 0.5
    others = np.roll(rows, 1, axis=0)
    others[::4] = 0
    return np.vstack([rows, np.where(own, rows, others)])


def _run_exported(voter: Voter, rows: Floats) -> list[tuple[Floats, Integers, Floats]]:
    """Some rows at a time, with their votes and probabilities."""
    graph = GraphBuilder()
    vote, scores = write_voter(graph, voter, graph.input("features", np.float32, [None, rows.shape[1]]))
    graph.output("votes", vote, np.int64, [None, 1])
    graph.output("probabilities", scores, np.float32, [None, voter.classes])
    try:
        exported, chunks = (
            Graph(graph.serialise()),
            [rows[at] for at in in_chunks(len(rows), voter.rows_at_once)],
        )
        answers = [exported.run(["votes", "probabilities"], {"features": chunk}) for chunk in chunks]
    # onnxruntime's errors share no base class.
    except Exception as error:
        raise ExportError(
            f"Voter {voter.member.name!r} cannot be exported: onnxruntime refuses its graph."
        ) from error
    return [(chunk, votes[:, 0], scores) for chunk, (votes, scores) in zip(chunks, answers, strict=True)]


def _mismatches(voter: Voter, features: Floats, votes: Integers, probabilities: Floats) -> int:
    opinion = voter.opinion(features)
    expected = voter.probabilities(opinion)
    predicted = opinion.votes
    if voter.estimator is not None:
        predicted = voter.seen[np.ravel(voter.estimator.predict(features.astype(np.float64)))]
    rows = np.arange(len(features))
    drawn = np.abs(expected[rows, predicted] - expected[rows, votes]) <= TOLERANCE
    close = (np.abs(expected - probabilities) <= TOLERANCE).all(axis=1)
    suspects = np.flatnonzero(
        ~(close & ((predicted == votes) | drawn)) & ~neighbours_tie(voter.estimator, features)
    )
    return sum(not _on_a_boundary(voter, features[row]) for row in suspects)


def _on_a_boundary(voter: Voter, row: Floats) -> bool:
    """Whether scikit-learn's own answer jumps within rounding of this row."""
    opinion = voter.opinion(within_rounding(row))
    return bool(np.ptp(opinion.votes) or np.ptp(voter.probabilities(opinion), axis=0).max() > TOLERANCE)


def within_rounding(row: Floats) -> Floats:
    """Copies of a row that differ from it about as much as float32's sums do."""
    noise = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, (_NUDGES, len(row)))
    nudged: Floats = row + noise * (1 + np.abs(row))
    return nudged


def neighbours_tie(estimator: Any, features: Any) -> Flags:
    """Rows whose last neighbour could as well be another: scikit-learn promises no order among those."""
    knn = final_step(estimator)
    if not isinstance(knn, KNeighborsClassifier) or knn.n_neighbors >= knn.n_samples_fit_:
        return np.zeros(len(features), dtype=bool)
    distances, _ = knn.kneighbors(through_steps(estimator, features), knn.n_neighbors + 1)
    tie: Flags = np.isclose(distances[:, -1] ** 2, distances[:, -2] ** 2, rtol=_NUDGE, atol=_NUDGE)
    return tie
