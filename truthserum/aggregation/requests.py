"""The items of a request, decided and explained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.entries import Entries, Names, read_entries
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.decisions.ids import new_ids
from truthserum.decisions.record import Answers, answers_of
from truthserum.encoding.rows import RowWarning
from truthserum.errors import InputError, LimitError
from truthserum.parsing import listed, shown
from truthserum.parsing.answers import AnswerReader, unreadable_message
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.words import text_of

MAX_SHARES = 1_000_000
MAX_LABEL_CHARACTERS = 5_000_000
"""Each decision spells every label out, so a short request could otherwise ask for a huge reply."""

Items = Sequence[Mapping[str, Any]]
"""Each has the shape of `api.aggregate.Item`."""


@dataclass(frozen=True)
class RequestVotes:
    votes: Votes
    voters: list[str]
    warnings: list[tuple[RowWarning, ...]]  # for each item


def answer_items(labels: Sequence[str], items: Items, refs: Sequence[str | None]) -> Answers:
    """The items are decided together, as a file's are."""
    read = read_items(labels, items)
    answers = decide_votes(read.votes).gather(lambda decisions: answers_of(decisions, labels, read.voters))
    answers.replies.update(id=new_ids(len(items)), ref=list(refs), warnings=read.warnings)
    return answers


def read_items(labels: Sequence[str], items: Items) -> RequestVotes:
    _check_size(labels, items)
    places = [(row, number) for row, item in enumerate(items) for number in range(len(item["votes"]))]
    if not places:
        raise InputError("No item has a vote.")
    cast = [vote for item in items for vote in item["votes"]]

    def locate(entry: int) -> tuple[int, str]:
        return places[entry][0], "items[{}].votes[{}]".format(*places[entry])

    voters, answers, faults = Names(), dict[str, int](), BadCells()
    numbers = {name: voters.number(name) for name in dict.fromkeys(vote["voter"] for vote in cast)}
    expected = np.full((len(cast), len(labels) if any(vote.get("expected") for vote in cast) else 0), np.nan)
    reader = AnswerReader(labels)
    for entry, vote in enumerate(cast):
        try:
            _fill_expected(expected[entry], vote.get("expected") or {}, reader, labels)
        except InputError as error:
            row, place = locate(entry)
            faults.add(row, "expected", f"{place}: {error.message}.")
    faults.check()
    entries = Entries(
        item=np.array([row for row, _ in places]),
        voter=np.array([numbers[vote["voter"]] for vote in cast]),
        answer=np.array([answers.setdefault(text_of(vote["vote"]), len(answers)) for vote in cast]),
        probability=np.array([vote.get("probability") for vote in cast], dtype=np.float64),
        agreement=np.array([vote.get("agreement") for vote in cast], dtype=np.float64),
        expected=expected,
        needs_belief=np.ones(len(cast), dtype=np.bool_),
    )
    reading = read_entries(
        entries,
        answers=list(answers),
        labels=labels,
        items=len(items),
        voters=voters.spellings,
        locate=locate,
    )
    warnings: list[list[RowWarning]] = [[] for _ in items]
    for entry in reading.unreadable.tolist():
        warning = RowWarning(cast[entry]["voter"], "unseen", unreadable_message(cast[entry]["vote"]))
        warnings[places[entry][0]].append(warning)
    return RequestVotes(reading.votes, reading.voters, list(map(tuple, warnings)))


def _fill_expected(
    shares: Floats, stated: Mapping[str, float], reader: AnswerReader, labels: Sequence[str]
) -> None:
    for label, share in stated.items():
        if (position := reader.position(label)) is None:
            raise InputError(f"{shown(label)} is not one of the labels, {listed(labels)}")
        if not np.isnan(shares[position]):
            raise InputError(f"{shown(labels[position])} has two expected shares")
        shares[position] = share


def _check_size(labels: Sequence[str], items: Items) -> None:
    sizes = (
        (sum(len(item["votes"]) or 1 for item in items) * len(labels), MAX_SHARES, "Votes times labels"),
        (len(items) * sum(map(len, labels)), MAX_LABEL_CHARACTERS, "Items times the labels' characters"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise LimitError(f"{what} come to {size:,}, and a request may have {limit:,}: send it in parts.")
