"""The panel graph: votes, probabilities, beliefs and neighbours from one pass over the features."""

import numpy as np

from truthserum.arrays import Floats
from truthserum.inference.graphs import PanelInput
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.neighbours import write_nearest
from truthserum_training.export.voter import Ballots, write_voter
from truthserum_training.panel.polling import FittedPanel
from truthserum_training.rules.surprisingly_popular import BeliefRegressors
from truthserum_training.rules.ucm import ReferenceSet


def panel_graph(
    panel: FittedPanel, beliefs: BeliefRegressors, reference: ReferenceSet, like: PanelInput
) -> bytes:
    """`like` gives the shapes of the inputs."""
    graph = GraphBuilder()
    features = _write_votes(graph, panel, like)
    width, voters, classes = beliefs.weights.shape
    flat = graph.affine(features, beliefs.weights.reshape(width, -1), beliefs.offsets.ravel())
    shape = [None, voters, classes]
    graph.output("beliefs", graph.op("Reshape", flat, integers([-1, voters, classes])), np.float32, shape)
    count = reference.neighbour_count
    distances, positions = write_nearest(graph, features, reference.features, count)
    graph.output("neighbour_distances", distances, np.float32, [None, count])
    graph.output(
        "neighbour_labels", graph.op("Gather", integers(reference.labels), positions), np.int64, [None, count]
    )
    return graph.serialise()


def _write_votes(graph: GraphBuilder, panel: FittedPanel, like: PanelInput) -> str:
    """Add the inputs, and the outputs `votes` and `probabilities`. Returns the name of the features."""
    _, heads, classes = like.column_probabilities.shape
    features = graph.input("features", np.float32, [None, like.features.shape[1]])
    parts = [write_voter(graph, voter, features) for voter in panel.voters]
    if heads:
        given = graph.input("column_probabilities", np.float32, [None, heads, classes])
        parts.append((graph.op("ArgMax", given, axis=2, keepdims=0), graph.op("Flatten", given)))
    if len(panel.vote_tables):
        parts.append(_write_outside_voters(graph, panel.vote_tables))
    voters = len(panel.voters) + heads + len(panel.vote_tables)
    votes, flat = (graph.op("Concat", *names, axis=1) for names in zip(*parts, strict=True))
    graph.output("votes", votes, np.int64, [None, voters])
    probabilities = graph.op("Reshape", flat, integers([-1, voters, classes]))
    graph.output("probabilities", probabilities, np.float32, [None, voters, classes])
    return features


def _write_outside_voters(graph: GraphBuilder, tables: Floats) -> Ballots:
    voters, choices, classes = tables.shape
    votes = graph.input("outside_votes", np.int64, [None, voters])
    # Mod turns an abstention's -1 into its table's last row.
    rows = graph.op("Add", graph.op("Mod", votes, integers(choices)), integers(np.arange(voters) * choices))
    return votes, graph.op("Flatten", graph.op("Gather", floats(tables.reshape(-1, classes)), rows))
