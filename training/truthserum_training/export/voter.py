"""One fitted voter's part of the panel graph."""

import numpy as np

from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.estimators import write_estimator
from truthserum_training.panel.voters import Voter

Ballots = tuple[str, str]
"""Names of some voters' votes, (rows, voters), and probabilities, (rows, voters * classes)."""


def write_voter(graph: GraphBuilder, voter: Voter, features: str) -> Ballots:
    """Write a fitted voter over all classes, those that it never saw included."""
    placement = np.eye(voter.classes)[voter.seen]
    if voter.estimator is None:
        zero = graph.op("Mul", graph.op("ReduceMin", features, integers([1])), floats(0))
        constant = graph.affine(zero, np.zeros_like(placement), placement[0])
        return graph.op("ArgMax", constant, axis=1), constant
    try:
        written = write_estimator(graph, voter.estimator, features)
    except ExportError as error:
        raise ExportError(
            f"Voter {voter.member.name!r} cannot be exported to ONNX: {error.message}."
        ) from error
    probabilities = written.scores
    if voter.needs_scale:
        probabilities = graph.op("Softmax", graph.op("Mul", probabilities, floats(voter.scale)))
    if len(voter.seen) == voter.classes:
        return written.choice, probabilities
    vote = graph.op("Gather", integers(voter.seen), written.choice)
    return vote, graph.op("MatMul", probabilities, floats(placement))
