"""From the entries of a file or a request, as they were written, to the table of votes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.votes import Votes
from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.parsing import shown
from truthserum.parsing.answers import AnswerReader
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.words import spelling_of, text_of
from truthserum.rules.majority import ABSTAIN

Locate = Callable[[int], tuple[int, str]]
"""From an entry's position to its row, and how a sentence starts that speaks of it."""

_SUM_TOLERANCE = 0.0201
"""Stated shares are rounded, as in 0.33, 0.33 and 0.33."""


class Names:
    """Numbers items or voters as they come. Letter case tells two apart, but the kind of space does not."""

    def __init__(self) -> None:
        self.parts: list[tuple[str, ...]] = []  # of each name, as they first came
        self._numbers: dict[tuple[str, ...], int] = {}

    def number(self, *parts: object) -> int:
        number = self._numbers.setdefault(tuple(map(spelling_of, parts)), len(self._numbers))
        if number == len(self.parts):
            self.parts.append(tuple(map(text_of, parts)))
        return number

    def find(self, *parts: object) -> int | None:
        return self._numbers.get(tuple(map(spelling_of, parts)))

    @property
    def spellings(self) -> list[str]:
        return list(map(" ".join, self.parts))


@dataclass(frozen=True, kw_only=True)
class Entries:
    """Every array has one row for each entry. A share that was not stated is NaN."""

    item: Integers
    voter: Integers
    answer: Integers  # a position among the distinct answers
    probability: Floats
    agreement: Floats
    expected: Floats  # (entries, labels), or (entries, 0) if none has any
    needs_belief: Flags  # whether the vote is refused if others state a belief and it does not


@dataclass(frozen=True)
class ReadVotes:
    votes: Votes
    voters: list[str]  # sorted, so that the order of the entries does not count
    unreadable: Integers  # the entries that abstain since they name no one label
    unreadable_by_voter: Integers  # (voters,)


def read_entries(
    entries: Entries,
    *,
    answers: Sequence[str],
    labels: Sequence[str],
    items: int,
    voters: Sequence[str],
    locate: Locate,
    missing: Sequence[str] = (),
) -> ReadVotes:
    """Each voter keeps one entry for an item. Raises InputError for entries that cannot be used."""
    reader = AnswerReader(labels, missing)
    found = list(map(reader.position, answers))
    vote = np.array([ABSTAIN if label is None else label for label in found], dtype=np.int64)[entries.answer]
    is_blank = np.array(
        [label is None and reader.is_blank(one) for label, one in zip(found, answers, strict=True)]
    )
    checks = _Checks(locate)
    expected = _beliefs(entries, vote, labels, checks)
    kept = _without_repeats(entries, vote, expected, voters, checks)
    checks.faults.check()
    order = sorted(range(len(voters)), key=voters.__getitem__)
    votes = Votes(
        item=entries.item,
        voter=np.argsort(order)[entries.voter],
        vote=vote,
        items=items,
        voters=len(voters),
        classes=len(labels),
        probability=None if np.isnan(entries.probability).all() else entries.probability,
        expected=expected,
    )
    unreadable = np.flatnonzero((vote == ABSTAIN) & ~is_blank[entries.answer])
    by_voter = np.bincount(votes.voter[unreadable], minlength=len(voters))
    return ReadVotes(take_rows(votes, kept), sorted(voters), unreadable, by_voter)


def answers_by_voter(
    entries: Entries, answers: Sequence[str], voters: Sequence[str]
) -> dict[str, Counter[str]]:
    pairs, counts = np.unique(entries.voter * len(answers) + entries.answer, return_counts=True)
    found: dict[str, Counter[str]] = {}
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        voter, answer = divmod(pair, len(answers))
        found.setdefault(voters[voter], Counter())[answers[answer]] = count
    return found


class _Checks:
    def __init__(self, locate: Locate) -> None:
        self.faults, self._locate = BadCells(), locate

    def refuse(self, entries: Integers, column: str, cause: str | Callable[[int], str]) -> None:
        for entry in entries.tolist():
            row, place = self._locate(entry)
            self.faults.add(row, column, f"{place}: {cause if isinstance(cause, str) else cause(entry)}.")


def _without_repeats(
    entries: Entries, vote: Integers, expected: Floats | None, voters: Sequence[str], checks: _Checks
) -> Integers:
    """The entries to keep: a vote and not the abstention beside it, and one of two that are the same."""
    pair = entries.item * len(voters) + entries.voter
    order = np.lexsort((entries.probability, vote == ABSTAIN, pair))
    is_first = np.diff(pair[order], prepend=-1) != 0
    first, repeat = order[is_first][np.cumsum(is_first) - 1][~is_first], order[~is_first]
    differs = vote[repeat] != vote[first]
    if expected is not None:
        differs |= ~np.isclose(expected[repeat], expected[first], equal_nan=True).all(axis=1)
    checks.refuse(
        np.sort(np.maximum(repeat, first)[differs & (vote[repeat] != ABSTAIN)]),
        "voter",
        lambda entry: (
            f"{shown(voters[entries.voter[entry]])} votes on this item for the second time, and differently"
        ),
    )
    return np.sort(order[is_first])


def _beliefs(entries: Entries, vote: Integers, labels: Sequence[str], checks: _Checks) -> Floats | None:
    """(entries, labels), if any vote states a belief. What it leaves is spread over the other labels."""
    voted, agrees = vote != ABSTAIN, ~np.isnan(entries.agreement)
    stated = (~np.isnan(entries.expected)).sum(axis=1)
    believes = voted & (agrees | (stated > 0))
    if not believes.any():
        return None
    totals = entries.expected.sum(axis=1)
    checks.refuse(
        np.flatnonzero(voted & agrees & (stated > 0)),
        "expected",
        "state agreement or expected shares, not both",
    )
    checks.refuse(
        np.flatnonzero(voted & ~believes & entries.needs_belief),
        "agreement",
        "this vote has no agreement or expected shares, though others have",
    )
    checks.refuse(
        np.flatnonzero(voted & (stated > 0) & (stated < len(labels)) & (len(labels) > 2)),
        "expected",
        lambda entry: (
            f"there is no expected share for {shown(labels[np.isnan(entries.expected[entry]).argmax()])}, "
            f"and with {len(labels)} labels each needs one"
        ),
    )
    checks.refuse(
        np.flatnonzero(voted & (stated > 0) & (np.abs(totals - 1) > _SUM_TOLERANCE)),
        "expected",
        lambda entry: f"the expected shares add up to {totals[entry]:.3g}, and must add up to 1",
    )
    checks.faults.check()
    own = (vote[:, None] == np.arange(len(labels))) & agrees[:, None]
    shares = np.where(own, entries.agreement[:, None], entries.expected if entries.expected.size else np.nan)
    shares[~believes] = np.nan
    unstated = np.isnan(shares)
    left = 1 - np.nansum(shares, axis=1, keepdims=True)
    shares = np.where(unstated, left / np.maximum(unstated.sum(axis=1, keepdims=True), 1), shares)
    return np.where(believes[:, None], shares / shares.sum(axis=1, keepdims=True), np.nan)
