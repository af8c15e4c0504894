"""The options of `train` that name the user's own voters."""

from collections.abc import Collection, Sequence
from pathlib import Path

import click

from truthserum.aggregation.columns import ITEM, present_columns, vote_columns, with_parts
from truthserum.parsing import shown
from truthserum.parsing.companions import is_companion
from truthserum.parsing.words import match_names
from truthserum.tables import Table
from truthserum.tables.joining import can_join, joined_by_name, joined_on, with_blank_columns
from truthserum.tables.nested import unnested
from truthserum_training.dataset.unused import is_from_audit
from truthserum_training.own_voters.onnx_files import voter_from_file
from truthserum_training.own_voters.voter import OwnVoter


def joined_with_voters(files: Sequence[Table], given: Sequence[str], target: str | None) -> Table:
    """Several files as one table, in which a voter that some of them lack abstains there.

    A file that has other voters, or true labels, for the same items goes beside the first, and not below it.
    """
    first, *others = (unnested(file, with_parts([*given, target or ""])) for file in files)
    below: list[Table] = []
    for file in others:
        shared = match_names(first.names, file.names)
        if (
            given
            and not below
            and not shared.keys() & _voters_in(first, given, target)
            and can_join(first, file, ITEM)
        ):
            first = joined_on(first, file, ITEM)
        else:
            below.append(file)
    voters = [name for file in below for name in _voters_in(file, given, target)]
    companions = [name for file in below for name in file.names if is_companion(name, voters)]
    return joined_by_name([with_blank_columns(first, [*voters, *companions]), *below])


def outside_voters(given: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    """The columns that `--votes` names. No pattern finds one that is `taken`."""
    return vote_columns(given, table, [*taken, *_never_voters(table)])


def _voters_in(file: Table, given: Sequence[str], target: str | None) -> list[str]:
    return present_columns(given, file, [file.find(target or "") or "", *_never_voters(file)])


def _never_voters(table: Table) -> list[str]:
    return [name for name in table.names if name == table.find(ITEM) or is_from_audit(name, table)]


def score_voters(given: Sequence[str], table: Table) -> list[OwnVoter]:
    """From VOTER:CLASS=COLUMN. A voter's name may hold a colon, as in llama3:8b, so the last one counts."""
    columns: dict[str, list[tuple[str, str]]] = {}
    for text in given:
        splits = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == "="]
        left, column = next((split for split in splits if table.find(split[1])), (splits or [("", "")])[0])
        voter, _, label = left.rpartition(":")
        if not (voter and label and column):
            raise click.BadParameter(
                f"write VOTER:CLASS=COLUMN, such as vendor:bad=p_bad, not {shown(text)}.",
                param_hint="--scores",
            )
        columns.setdefault(voter, []).append((label, table.resolve(column)))
    return [
        OwnVoter(
            name=voter,
            inputs={f"score_{number}": column for number, (_, column) in enumerate(own, 1)},
            forms={column: "number" for _, column in own},
            labels=[label for label, _ in own],
        )
        for voter, own in columns.items()
    ]


def graph_voters(given: Sequence[str], table: Table) -> list[OwnVoter]:
    """From NAME=FILE.onnx."""
    pairs = [text.partition("=") for text in given]
    if not all(name and file for name, _, file in pairs):
        raise click.BadParameter("write NAME=FILE.onnx, such as legacy=model.onnx.", param_hint="--voter")
    return [voter_from_file(name, Path(file).expanduser(), table) for name, _, file in pairs]
