"""The columns that may stand beside a voter's own: NAME:probability, NAME:agreement and NAME:cost."""

from collections.abc import Collection
from typing import Literal, get_args

from truthserum.parsing import CellError
from truthserum.parsing.numbers import read_number

Stated = Literal["probability", "agreement"]
"""What a voter may say of its own vote."""

Companion = Literal[Stated, "cost"]
STATED: tuple[Stated, ...] = get_args(Stated)
COMPANIONS: tuple[Companion, ...] = get_args(Companion)

_ROUNDING = 1e-6


def companion_name(voter: str, companion: Companion) -> str:
    return f"{voter}:{companion}"


def is_companion(name: str, names: Collection[str]) -> bool:
    """A voter's own name may hold a colon, as in llama3:8b."""
    voter, _, last = name.rpartition(":")
    return last.strip().lower() in COMPANIONS and voter.strip() in names


def read_share(cell: object) -> float:
    """From 0 to 1, or NaN for a blank. A share has no thousands, so a comma is always the decimal mark."""
    share = read_number(cell, decimal=",", unit="%")
    if "%" in str(cell):
        share /= 100
    if share < 0 or share > 1 + _ROUNDING:
        as_percentage = f" (for {share:g}% write {share / 100:g})" if 1 < share <= 100 else ""
        raise CellError(f"is not a share from 0 to 1{as_percentage}")
    return min(share, 1.0)
