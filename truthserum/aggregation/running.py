"""From tables of votes to decisions and figures. The command and `truthserum.aggregate` both show this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.aggregation.columns import CHECK, TRUTH, VoteColumns
from truthserum.aggregation.deciding import Aggregation, decide_votes
from truthserum.aggregation.files import VoteFile, read_votes
from truthserum.aggregation.summary import Summary, summary_of
from truthserum.arrays import Flags, Floats, Integers
from truthserum.errors import InputError
from truthserum.measures.costs import objective_for
from truthserum.measures.objective import Objective, ObjectiveName
from truthserum.rules.definition import named
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table

Columns = dict[str, tuple[type, list[Any]]]
"""The type and the cells of each column. None is blank."""

_DIGITS = 6
_BELIEF_DIGITS = 12


@dataclass(frozen=True)
class Aggregated:
    file: VoteFile
    aggregation: Aggregation
    summary: Summary
    picked: Flags | None  # (items,): those that a person should check

    def item_columns(self) -> Columns:
        """`label` is the truth where that is known. Every other column describes the votes alone."""
        file, gather = self.file, self.aggregation.gather
        voted = gather(lambda decisions: decisions.evidence.count.cast) > 0

        def labels(positions: Integers) -> tuple[type, list[Any]]:
            return str, named(np.where(voted, positions, ABSTAIN), file.labels)

        def numbers(values: Floats | None, digits: int = _DIGITS) -> tuple[type, list[Any]]:
            # Rounded, a sum is the same in whatever order its votes came.
            cells = np.array(None) if values is None else values.round(digits)
            return float, np.where(voted, cells, np.array(None)).tolist()

        decided = np.where(voted, gather(lambda decisions: decisions.label), ABSTAIN)
        majority = gather(lambda decisions: decisions.evidence.count.majority)
        has_beliefs = self.aggregation.policy != "verdict"
        columns: Columns = {
            "label": (str, named(np.where(file.truth == ABSTAIN, decided, file.truth), file.labels))
        }
        if not has_beliefs:
            columns["confidence"] = numbers(gather(lambda decisions: decisions.confidence))
        columns["overturned"] = bool, (voted & (decided != majority)).tolist()
        columns["majority"] = labels(majority)
        if has_beliefs:
            columns["surprisingly_popular"] = labels(decided)
            prior = gather(lambda decisions: decisions.evidence.beliefs.prior)
            posterior = gather(lambda decisions: decisions.evidence.count.posterior)
            for name, shares in (("prior", prior), ("posterior", posterior)):
                for label, own in zip(file.labels, shares.T, strict=True):
                    columns[f"{name}_{label}"] = numbers(own, _BELIEF_DIGITS)
        columns["tie"] = bool, gather(lambda decisions: decisions.evidence.count.tie).tolist()
        if self.summary.labelled or self.picked is not None:
            columns[TRUTH] = str, named(file.truth, file.labels)
        columns["support"] = numbers(gather(lambda decisions: decisions.support))
        if not has_beliefs:
            columns["verdict"] = labels(decided)
        if self.picked is not None:
            columns[CHECK] = bool, self.picked.tolist()
        items = {
            f"input_{name}" if name in columns else name: (str, cells) for name, cells in file.items.items()
        }
        return {**items, **columns}

    def voter_columns(self) -> Columns:
        """The most reliable first. Reliability is the expected share of a voter's votes that are right."""
        file, reliability, weight = self.file, self.aggregation.reliability, self.aggregation.weight
        if reliability is None or weight is None:
            raise InputError("--reliability is learned from votes alone, and this file states beliefs.")
        cast = file.votes.without_abstentions().cast.astype(int)
        groups = enumerate(self.aggregation.copy_groups, 1)
        group_of = {voter: number for number, group in groups for voter in group}
        order = np.argsort(-reliability.round(4), kind="stable").tolist()
        return {
            "voter": (str, [file.voters[voter] for voter in order]),
            "votes": (int, cast[order].tolist()),
            "reliability": (
                float,
                [round(float(reliability[one]), 4) if cast[one] else None for one in order],
            ),
            "weight": (float, weight[order].round(4).tolist()),
            "copy_group": (int, list(map(group_of.get, order))),
            "unreadable": (int, file.unreadable[order].tolist()),
        }


def aggregate_tables(
    tables: Sequence[Table],
    columns: VoteColumns,
    *,
    labels: Sequence[object] = (),
    objective: ObjectiveName = "accuracy",
    pick: int | None = None,
) -> Aggregated:
    file = read_votes(tables, columns, labels)
    if file.votes.expected is not None and objective != "accuracy":
        raise InputError(f"--objective {objective} is for votes alone, and this file states beliefs.")
    aim = objective_for(Objective(name=objective), file.labels, file.truth[file.truth != ABSTAIN])
    aggregation = decide_votes(
        file.votes,
        file.truth,
        aim.cost_table(file.labels),
        picked=file.picked,
        grades=objective == "distance",
    )
    picked = None if pick is None else _picked(file, pick)
    return Aggregated(file, aggregation, summary_of(file, aggregation, aim), picked)


def _picked(file: VoteFile, count: int) -> Flags:
    """Drawn from the items with no true label. The same items give the same draw, in any order."""
    if count < 1:
        raise InputError(f"pick is how many items to check, so it cannot be {count}.")
    names = list(zip(*file.items.values(), strict=True))
    unknown = sorted(np.flatnonzero(file.truth == ABSTAIN).tolist(), key=names.__getitem__)
    picked = np.zeros(len(names), dtype=np.bool_)
    picked[np.random.default_rng(0).permutation(unknown)[:count].astype(np.int64)] = True
    return picked
