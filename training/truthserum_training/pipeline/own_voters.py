"""Adding the user's own voters to the panel."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truthserum.arrays import Floats, Integers, in_chunks, join_rows, take_rows
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import Schema
from truthserum.errors import InputError
from truthserum.inference.graphs import PanelInput, panel_input
from truthserum.inference.own_voters import OwnVoters
from truthserum.parsing import listed, shown
from truthserum_training.own_voters import seen_rows
from truthserum_training.own_voters.onnx_files import check_answers
from truthserum_training.own_voters.voter import OwnVoter, files_of, passed_columns
from truthserum_training.panel.out_of_fold import Rows
from truthserum_training.panel.outside_voters import votes_of

_ROWS_AT_ONCE = 4096
_CHECKED_ROWS_OF_A_FOLD = 1000
_NUDGES = 12


def load_own_voters(voters: Sequence[OwnVoter], schema: Schema, rows: Encoded) -> OwnVoters:
    """Raises InputError for a name that is taken, or for a graph that fails on these rows."""
    names = [*schema.outside_voters, *rows.cells]
    entries, files = files_of(voters, schema.classes)
    columns = passed_columns(schema, rows)
    for voter in voters:
        if voter.name in names:
            raise InputError(f"Two voters are named {shown(voter.name)}: rename one.")
        names.append(voter.name)
    for voter in voters:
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


def hold_out_own_voters(rows: Rows, voters: Sequence[OwnVoter], table_rows: Integers) -> None:
    """Those that were fitted here answer each fold after learning without it."""
    for position, voter in enumerate(voters, -len(voters)):
        if voter.refit is not None:
            for training, held_out in rows.folds.splits:
                found = voter.refit(table_rows[training], table_rows[held_out])
                rows.labelled.column_probabilities[held_out, position] = found


def refuse_seen_rows(
    rows: Rows, voters: Sequence[OwnVoter], own: OwnVoters, schema: Schema, places: Integers
) -> None:
    """Raises InputError for a voter that shows a sign of having learned the labelled rows elsewhere.

    `places` has the order of those rows in the table.
    """
    if not any(voter.may_have_seen_rows for voter in voters):
        return
    splits = [(training, held_out[:_CHECKED_ROWS_OF_A_FOLD]) for training, held_out in rows.folds.splits]
    references = seen_rows.reference_answers(rows.labelled.features, rows.labels, splits, rows.classes)
    checked = np.concatenate([held_out for _, held_out in splits])
    for position, voter in enumerate(voters, -len(voters)):
        voted = rows.labelled.column_probabilities[checked, position].any(axis=1)
        if not (voter.may_have_seen_rows and voted.any()):
            continue
        inputs = take_rows(rows.labelled, checked[voted])
        sign = seen_rows.sign_of_seen_rows(
            inputs.column_probabilities[:, position],
            _nearby_answers(voter, position, own, inputs, schema, len(rows.labels)),
            [answers[voted] for answers in references],
            rows.labels[checked[voted]],
            places[checked[voted]],
        )
        if sign:
            raise InputError(
                f"Voter {shown(voter.name)} seems to have learned from the training rows: {sign}. It would "
                "be trusted too much, and the figures would be too good. Train on rows that it has not seen. "
                f"If it has seen none of these, pass --unseen-by {shlex.quote(voter.name)}, or to `fit`, "
                f"unseen_by={[voter.name]}."
            )


def _nearby_answers(
    voter: OwnVoter, position: int, own: OwnVoters, inputs: PanelInput, schema: Schema, rows: int
) -> Floats | None:
    """Its mean answer to nudged copies of the rows. None if it has no graph, or reads no measurement."""
    read = {column.name for column in schema.columns if column.kind in ("number", "passed")} & set(
        voter.forms
    )
    names = schema.passed_as("number")
    columns = [at for at in seen_rows.measurements(inputs.numbers) if names[at] in read]
    if not columns:
        return None
    random, total = np.random.default_rng(0), np.zeros_like(inputs.column_probabilities[:, position])
    for _ in range(_NUDGES):
        moved = replace(inputs, numbers=seen_rows.nudged(inputs.numbers, columns, rows, random))
        total += own.added_to(moved).column_probabilities[:, position]
    return total / _NUDGES


def own_voter_notices(voters: Sequence[OwnVoter]) -> list[str]:
    if not (names := [voter.name for voter in voters if voter.may_have_seen_rows]):
        return []
    return [
        f"{listed(names)} came ready-made. No sign of having learned from these rows was found, but the "
        "check can miss a voter that has learned only some of them."
    ]
