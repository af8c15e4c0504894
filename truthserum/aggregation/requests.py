"""The items of a request, decided and explained."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truthserum.aggregation.statements import GUARDS, Statements, decide_items
from truthserum.api.aggregate import Label
from truthserum.decisions.record import Answers, Grounds, grounds_of
from truthserum.decisions.reply import Decision, spell_out
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError, LimitError
from truthserum.parsing import listed, shown
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.words import key_of, spelling_of
from truthserum.rules.majority import ABSTAIN

MAX_SHARES = 1_000_000
MAX_LABEL_CHARACTERS = 5_000_000
"""Each decision spells every label out, so a short request could otherwise ask for a huge reply."""


def labels_of(given: Sequence[Label]) -> list[str]:
    """As decisions spell them."""
    labels = list(map(spelling_of, given))
    if "" in labels:
        raise InputError("A label cannot be blank.")
    keys = list(map(key_of, labels))
    for position, key in enumerate(keys):
        if (first := keys.index(key)) != position:
            raise InputError(f"The labels {shown(labels[first])} and {shown(labels[position])} are the same.")
    return labels


def answer_items(
    labels: Sequence[str], items: Sequence[Mapping[str, Any]], refs: Sequence[str | None]
) -> Answers:
    """Items have the shape of `api.aggregate.Item`."""
    _check_size(labels, items)
    statements = _statements(labels, items)
    answers: dict[int, tuple[Decision, Grounds]] = {}
    for group in decide_items(statements):
        positions = group.items.tolist()
        voters = [[statements.voters[entry] for entry in row] for row in group.entries.tolist()]
        decisions = spell_out(group.decisions, labels, refs=[refs[position] for position in positions])
        grounds = grounds_of(group.decisions, labels, voters=voters, guards=GUARDS)
        answers.update(zip(positions, zip(decisions, grounds, strict=True), strict=True))
    return (answers[position] for position in range(len(items)))


def _check_size(labels: Sequence[str], items: Sequence[Mapping[str, Any]]) -> None:
    sizes = (
        (sum(len(item["votes"]) for item in items) * len(labels), MAX_SHARES, "Votes times labels"),
        (len(items) * sum(map(len, labels)), MAX_LABEL_CHARACTERS, "Items times the labels' characters"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise LimitError(f"{what} come to {size:,}, and a request may have {limit:,}: send it in parts.")


def _statements(labels: Sequence[str], items: Sequence[Mapping[str, Any]]) -> Statements:
    places = [(row, number) for row, item in enumerate(items) for number in range(len(item["votes"]))]
    cast = [vote for item in items for vote in item["votes"]]
    finder, faults = ClassFinder(labels), BadCells()

    def locate(entry: int) -> tuple[int, str]:
        return places[entry][0], "items[{}].votes[{}]".format(*places[entry])

    def refuse(entry: int, column: str, cause: str) -> None:
        row, place = locate(entry)
        faults.add(row, column, f"{place}: {cause}.")

    def position(entry: int, column: str, label: object) -> int:
        if (found := finder.position(label)) is None:
            refuse(entry, column, f"{shown(label)} is not one of the labels, {listed(labels)}")
        return ABSTAIN if found is None else found

    votes, expected = np.full(len(cast), ABSTAIN), np.full((len(cast), len(labels)), np.nan)
    for entry, vote in enumerate(cast):
        if vote["vote"] not in (None, ""):
            votes[entry] = position(entry, "vote", vote["vote"])
        for label, share in (vote.get("expected") or {}).items():
            if (column := position(entry, "expected", label)) != ABSTAIN:
                if not np.isnan(expected[entry, column]):
                    refuse(entry, "expected", f"{shown(labels[column])} has two expected shares")
                expected[entry, column] = share
    faults.check()
    return Statements(
        labels=labels,
        items=np.array([row for row, _ in places]),
        voters=[vote["voter"].strip() for vote in cast],
        votes=votes,
        agreement=np.array([vote.get("agreement") for vote in cast], dtype=np.float64),
        expected=expected,
        locate=locate,
    )
