"""What voters said of some items, and the decisions that follow from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.parsing import shown
from truthserum.parsing.bad_cells import BadCells
from truthserum.rules import Rule
from truthserum.rules.guard import UNGUARDED, Guard
from truthserum.rules.majority import ABSTAIN, tally
from truthserum.rules.surprisingly_popular import Beliefs

GUARDS: Mapping[Rule, Guard] = {"surprisingly_popular": UNGUARDED}
"""There are no true labels to fit a guard on."""

_SUM_TOLERANCE = 0.0201
"""Stated shares are rounded, as in 0.33, 0.33 and 0.33."""


@dataclass(frozen=True)
class Statements:
    """One entry for each vote. A share that was not stated is NaN."""

    labels: Sequence[str]
    items: Integers  # (votes,): counted from 0, with none left out
    voters: Sequence[str]
    votes: Integers  # (votes,): a label's position, or ABSTAIN
    agreement: Floats  # (votes,)
    expected: Floats  # (votes, labels)
    locate: Callable[[int], tuple[int, str]]  # a vote's row, and how a sentence starts that speaks of it


@dataclass(frozen=True)
class Group:
    """Items with the same number of voters, decided."""

    items: Integers  # (items,)
    entries: Integers  # (items, voters): positions in the statements
    decisions: Decisions


def decide_items(statements: Statements) -> Iterator[Group]:
    """By the surprisingly popular rule. Grouped by size, one crowded item does not widen all the others."""
    _check(statements)
    expected = _expected_shares(statements)
    sizes = np.bincount(statements.items)
    by_item, starts = np.argsort(statements.items, kind="stable"), np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        items = np.flatnonzero(sizes == size)
        entries = by_item[starts[items, None] + np.arange(size)]
        votes, shares = statements.votes[entries], expected[entries]
        # These voters give no probabilities, so a tie goes to the first label.
        even = np.broadcast_to(1 / len(statements.labels), shares.shape)
        evidence = Evidence(tally(votes, even), even, {"surprisingly_popular": Beliefs.of(votes, shares)})
        yield Group(
            items, entries, decide(evidence, guards=GUARDS, weights=None, policy="surprisingly_popular")
        )


def _expected_shares(statements: Statements) -> Floats:
    """(votes, labels). What a voter's stated shares leave is spread evenly over the other labels."""
    own = statements.votes[:, None] == np.arange(len(statements.labels))
    agreement = statements.agreement[:, None]
    stated = np.where(own & ~np.isnan(agreement), agreement, statements.expected)
    stated[statements.votes == ABSTAIN] = np.nan
    unstated = np.isnan(stated)
    left = 1 - np.nansum(stated, axis=1, keepdims=True)
    shares = np.where(unstated, left / np.maximum(unstated.sum(axis=1, keepdims=True), 1), stated)
    normalised: Floats = shares / shares.sum(axis=1, keepdims=True)
    return normalised


def _check(statements: Statements) -> None:
    faults, labels, expected = BadCells(), statements.labels, statements.expected

    def add(entry: int, column: str, cause: str) -> None:
        row, place = statements.locate(entry)
        faults.add(row, column, f"{place}: {cause}.")

    def refuse(wrong: Flags, column: str, cause: Callable[[int], str]) -> None:
        for entry in np.flatnonzero(wrong).tolist():
            add(entry, column, cause(entry))

    voted = statements.votes != ABSTAIN
    agrees, stated = ~np.isnan(statements.agreement), (~np.isnan(expected)).sum(axis=1)
    for column, shares in (("agreement", statements.agreement[:, None]), ("expected", expected)):
        for entry, label in np.argwhere((shares < 0) | (shares > 1)):
            add(int(entry), column, _out_of_range(shares[entry, label]))
    faults.check()

    _add_repeats(statements, faults)
    refuse(
        np.bincount(statements.items, voted)[statements.items] == 0,
        "vote",
        lambda _: "nobody voted on this item, so leave it out",
    )
    refuse(
        voted & agrees & (stated > 0), "expected", lambda _: "state agreement or expected shares, not both"
    )
    refuse(
        voted & ~agrees & (stated == 0),
        "agreement",
        lambda _: "this vote has no agreement or expected shares",
    )
    refuse(
        voted & (stated > 0) & (stated < len(labels)) & (len(labels) > 2),
        "expected",
        lambda entry: (
            f"there is no expected share for {shown(labels[np.isnan(expected[entry]).argmax()])}, "
            f"and with {len(labels)} labels each needs one"
        ),
    )
    totals = expected.sum(axis=1)
    refuse(
        voted & (np.abs(totals - 1) > _SUM_TOLERANCE),
        "expected",
        lambda entry: f"the expected shares add up to {totals[entry]:.3g}, and must add up to 1",
    )
    faults.check()


def _out_of_range(share: float) -> str:
    mend = f"; for {share:g}% write {share / 100:g}" if 1 < share <= 100 else ""
    return f"a belief is a share from 0 to 1, and this is {share:g}{mend}"


def refuse_repeats(statements: Statements) -> None:
    """A voter has one vote on an item."""
    faults = BadCells()
    _add_repeats(statements, faults)
    faults.check()


def _add_repeats(statements: Statements, faults: BadCells) -> None:
    first: dict[tuple[int, str], int] = {}
    for entry, (item, voter) in enumerate(zip(statements.items.tolist(), statements.voters, strict=True)):
        if first.setdefault((item, voter), entry) != entry:
            row, place = statements.locate(entry)
            faults.add(row, "voter", f"{place}: {shown(voter)} votes on this item for the second time.")
