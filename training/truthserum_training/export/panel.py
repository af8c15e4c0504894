"""The voters' part of the panel graph, to which the rules add their own outputs."""

import numpy as np

from truthserum.arrays import Floats
from truthserum.inference.graphs import PanelInput
from truthserum.rules.majority import ABSTAIN
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.level_effects import write_level_effects
from truthserum_training.export.voter import Ballots, write_voter
from truthserum_training.panel.out_of_fold import FittedPanel


def write_panel(graph: GraphBuilder, panel: FittedPanel, like: PanelInput) -> str:
    """Add inputs shaped `like` these, and the outputs `votes` and `probabilities`. Returns the features."""
    _, heads, classes = like.column_probabilities.shape
    features = graph.input("features", np.float32, [None, like.features.shape[1]])
    widened = write_level_effects(graph, panel.level_effects, features)
    parts = [write_voter(graph, voter, widened) for voter in panel.voters]
    if heads:
        given = graph.input("column_probabilities", np.float32, [None, heads, classes])
        voted = graph.op("Greater", graph.op("ReduceSum", given, integers([2]), keepdims=0), floats(0))
        choice = graph.op("Where", voted, graph.op("ArgMax", given, axis=2, keepdims=0), integers(ABSTAIN))
        parts.append((choice, graph.op("Flatten", given)))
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
