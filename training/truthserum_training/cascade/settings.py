"""What `train --jury` is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats
from truthserum.asking.jury_file import JuryFile
from truthserum.errors import InputError
from truthserum.parsing import listed
from truthserum.parsing.words import match_names
from truthserum.tables import Table
from truthserum_training.cascade.prices import recorded_prices, usual_prices
from truthserum_training.dataset.preparing import Dataset


@dataclass(frozen=True, kw_only=True)
class CascadeSettings:
    jury: JuryFile
    prices: Floats  # (rows, outside voters): of the labelled rows, then of the others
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
        voters, own = dataset.schema.outside_voters, recorded_prices(table, dataset.schema.outside_voters)
        parts = [own[dataset.table_rows], np.delete(own, dataset.table_rows, axis=0)]
        recorded = np.concatenate(parts if extra is None else [*parts, recorded_prices(extra, voters)])
        usual, notices = usual_prices(jury, table, voters, recorded)
        if not (priced := bool(usual.any())) and max_cost is not None:
            raise InputError("--max-cost needs prices: give the jury file's voters a price.")
        prices = np.where(np.isnan(recorded), usual, recorded) if priced else np.ones_like(recorded)
        return cls(jury=jury, prices=prices, priced=priced, max_cost=max_cost, notices=notices)


def check_voters(jury: JuryFile, table: Table) -> None:
    """The bundle and the jury file must call each voter by the same name."""
    if absent := [voter for voter in jury.voters if voter not in table.names]:
        near = list(match_names(absent, table.names).values())
        hint = f"it has {listed(near)}, so spell them alike" if near else "`truthserum ask` writes them"
        raise InputError(f"{table.source} has no column of votes for {listed(absent)}: {hint}.")
