"""What `train --jury` is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats
from truthserum.asking.jury_file import JuryFile
from truthserum.errors import InputError
from truthserum.parsing import counted, listed, shown
from truthserum.parsing.companions import companion_name
from truthserum.parsing.words import match_names
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table
from truthserum_training.cascade.prices import recorded_prices, usual_prices
from truthserum_training.dataset.preparing import Dataset

_MOST_FAILURES = 0.2
"""A voter with no vote on a larger share of the rows was more likely not asked."""


@dataclass(frozen=True, kw_only=True)
class CascadeSettings:
    jury: JuryFile
    prices: Floats  # (rows, outside voters): of the labelled rows, then of the others; NaN if asked in part
    priced: bool  # if not, every call counts as 1
    max_cost: float | None = None
    notices: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        jury: JuryFile,
        max_cost: float | None,
        dataset: Dataset,
        table: Table,
        extra: Table | None = None,
    ) -> "CascadeSettings":
        """`table` and `extra` are those that `dataset` was prepared from."""
        _check_features(dataset, table)
        voters, own = dataset.schema.outside_voters, recorded_prices(table, dataset.schema.outside_voters)
        parts = [own[dataset.table_rows], np.delete(own, dataset.table_rows, axis=0)]
        recorded = np.concatenate(parts if extra is None else [*parts, recorded_prices(extra, voters)])
        usual, notices = usual_prices(jury, table, voters, recorded)
        if not (priced := bool(usual.any())) and max_cost is not None:
            raise InputError("--max-cost needs prices: give the jury file's voters a price.")
        prices = np.where(np.isnan(recorded), usual, recorded) if priced else np.ones_like(recorded)
        cast = np.concatenate([dataset.encoded.votes, dataset.unlabeled.votes]) != ABSTAIN
        in_part, gaps = _asked_in_part(cast, recorded, voters)
        prices[in_part] = np.nan
        return cls(jury=jury, prices=prices, priced=priced, max_cost=max_cost, notices=notices + gaps)


def _asked_in_part(cast: Flags, recorded: Floats, voters: Sequence[str]) -> tuple[Flags, list[str]]:
    """The rows that were put to only some voters, and notices of missing votes.

    Among rows with costs, one that has none and lacks a vote is from an export, which has only the votes
    that a cascade needed.
    """
    has_cost, has_vote = ~np.isnan(recorded).all(axis=1), cast.any(axis=1)
    in_part = np.asarray(has_vote & ~cast.all(axis=1) & ~has_cost & has_cost.any())
    all_asked, notices = has_vote & ~in_part, []
    if in_part.any():
        notices.append(
            f"The cascade is chosen and priced without {counted(int(in_part.sum()), 'row')} on which only "
            "some voters were asked. `truthserum ask` fills in their votes."
        )
    gaps = (~cast[all_asked]).sum(axis=0)
    if absent := [
        voter for voter, own in zip(voters, gaps, strict=True) if own > _MOST_FAILURES * all_asked.sum()
    ]:
        notices.append(
            f"Many rows have no vote of {listed(absent, 3)}, which counts as a failed call. "
            "If it was not asked for, as in an export, run `truthserum ask` on the table first."
        )
    return in_part, notices


def _check_features(dataset: Dataset, table: Table) -> None:
    """As a feature, a voter that was dropped from the jury file would seem to vote for nothing."""
    for column in dataset.schema.columns:
        if column.kind != "vote" and companion_name(column.name, "cost") in table.names:
            raise InputError(
                f"{shown(column.name)} in {table.source} is a voter that the jury file lacks: add it there, "
                "or pass --ignore for each such voter."
            )


def check_voters(jury: JuryFile, table: Table) -> None:
    """The bundle and the jury file must call each voter by the same name."""
    if absent := [voter for voter in jury.voters if voter not in table.names]:
        near = list(match_names(absent, table.names).values())
        hint = f"it has {listed(near)}, so spell them alike" if near else "`truthserum ask` writes them"
        raise InputError(f"{table.source} has no column of votes for {listed(absent)}: {hint}.")
