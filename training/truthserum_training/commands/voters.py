"""The options of `train` that name the user's own voters."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.tables import Table
from truthserum_training.own_voters.onnx_files import voter_from_file
from truthserum_training.own_voters.voter import OwnVoter


def is_pattern(name: str) -> bool:
    return not {"*", "?", "["}.isdisjoint(name)


def vote_columns(given: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    """A column's own name comes first, since it may hold a comma or a star. No pattern finds one `taken`."""
    columns = []
    for name in (part for one in given for part in ([one] if one in table.names else one.split(","))):
        if table.find(name) or not is_pattern(name):
            columns.append(name)
        elif found := [own for own in table.names if fnmatchcase(own, name.strip()) and own not in taken]:
            columns += found
        else:
            raise InputError(f"--votes {shown(name)} matches no column of {table.source}.")
    return list(dict.fromkeys(columns))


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
