"""What each call in a table of votes cost."""

from collections.abc import Sequence

import numpy as np

from truthserum.arrays import Floats
from truthserum.asking.chat import Chat
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.prompts import filled
from truthserum.asking.table import items_of
from truthserum.errors import InputError
from truthserum.parsing import CellError, listed, shown
from truthserum.parsing.companions import companion_name
from truthserum.parsing.numbers import read_number
from truthserum.parsing.words import match_names
from truthserum.tables import Table

_ITEMS_MEASURED = 1000


def recorded_prices(table: Table, voters: Sequence[str]) -> Floats:
    """(rows, voters), from the columns NAME:cost. NaN where there is none."""
    prices = np.full((len(table), len(voters)), np.nan)
    for position, voter in enumerate(voters):
        if (name := table.find(companion_name(voter, "cost"))) is not None:
            prices[:, position] = [
                _price(table, name, *cell) for cell in enumerate(table.column(name).tolist())
            ]
    return prices


def usual_prices(
    jury: JuryFile, table: Table, voters: Sequence[str], recorded: Floats
) -> tuple[Floats, list[str]]:
    """(voters,): the mean of each one's recorded prices, or else an estimate; and notices that say so."""
    has_items = len(match_names(jury.fields, table.names)) == len(jury.fields)
    items = (
        items_of(jury, table.take(slice(_ITEMS_MEASURED))) if has_items else [dict.fromkeys(jury.fields, "")]
    )
    usual, estimated, free = np.zeros(len(voters)), [], []
    for position, voter in enumerate(voters):
        if not np.isnan(recorded[:, position]).all():
            usual[position] = np.nanmean(recorded[:, position])
        elif jury.voters[voter].price is None:
            free.append(voter)
        else:
            chat, template = Chat(jury, voter), jury.template(voter)
            usual[position] = np.mean([chat.estimated_cost(filled(template, item)) or 0.0 for item in items])
            estimated.append(voter)
    notices = []
    if estimated:
        notices.append(
            f"The table has no costs for {listed(estimated, 3)}, so the prompts' lengths give them."
        )
    if free and usual.any():
        notices.append(f"A voter with no price is taken to be free: {listed(free, 3)}.")
    return usual, notices


def _price(table: Table, column: str, row: int, cell: object) -> float:
    try:
        price = read_number(cell, decimal=table.notation.decimal or ".", unit="$")
    except CellError:
        price = -1.0
    if price < 0:
        raise InputError(
            f"{table.place(row)} has {shown(cell)} in {shown(column)}, which is no price in dollars."
        )
    return price
