"""The ways from votes to a label, as pure functions over arrays.

Classes are positions, counted from 0. Shapes are given in rows, voters, classes and neighbours.
"""

from typing import Literal, get_args

Rule = Literal["surprisingly_popular", "dmts", "ucm"]
"""The rules that can overturn the majority, each behind its guard."""

Overturner = Literal["verdict", Rule]
Policy = Literal["verdict", "majority", Rule]

RULES: tuple[Rule, ...] = get_args(Rule)
OVERTURNERS: tuple[Overturner, ...] = get_args(Overturner)
POLICIES: tuple[Policy, ...] = get_args(Policy)

RULE_TITLES: dict[Policy, str] = {
    "verdict": "The verdict",
    "majority": "The majority",
    "surprisingly_popular": "The surprisingly popular rule",
    "dmts": "DMTS",
    "ucm": "UCM",
}
"""How a sentence starts that speaks of each."""
