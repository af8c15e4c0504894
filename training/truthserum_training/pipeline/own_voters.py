"""Adding the user's own voters to the panel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truthserum.arrays import Integers, in_chunks, join_rows, take_rows
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import Schema
from truthserum.errors import InputError
from truthserum.inference.graphs import panel_input
from truthserum.inference.own_voters import OwnVoters
from truthserum.parsing import shown
from truthserum_training.own_voters.onnx_files import check_answers
from truthserum_training.own_voters.voter import OwnVoter, files_of
from truthserum_training.panel.outside_voters import votes_of

_ROWS_AT_ONCE = 4096


def load_own_voters(voters: Sequence[OwnVoter], schema: Schema, rows: Encoded) -> OwnVoters:
    """Raises InputError for a name that is taken, or for a graph that fails on these rows."""
    names = [*schema.outside_voters, *rows.cells]
    entries, files = files_of(voters, schema.classes)
    passed = schema.passed_as("number") + schema.passed_as("word")
    columns = dict(zip(passed, [*rows.numbers.T, *rows.words.T], strict=True))
    for voter in voters:
        if voter.name in names:
            raise InputError(f"Two voters are named {shown(voter.name)}: rename one.")
        names.append(voter.name)
        if voter.graph:
            check_answers(voter, entries[voter.name], columns)
    return OwnVoters(entries, schema, files)


def brought_votes(own: OwnVoters, rows: Encoded, classes: int) -> Integers:
    """(rows, voters): the votes of the own voters, and then of the outside ones."""
    inputs = panel_input(replace(rows, features=rows.features[:, :0]), {}, classes)
    parts = [
        votes_of(own.added_to(take_rows(inputs, chunk)).column_probabilities)
        for chunk in in_chunks(max(len(rows), 1), _ROWS_AT_ONCE)
    ]
    return np.hstack([join_rows(parts), rows.votes])
