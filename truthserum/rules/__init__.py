"""The ways from votes to a label, as pure functions over arrays, and the one table of them.

Classes are positions, counted from 0. Shapes are given in rows, voters, classes and neighbours.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_type_hints

from truthserum.rules import dmts as _dmts
from truthserum.rules import surprisingly_popular as _surprisingly_popular
from truthserum.rules import ucm as _ucm
from truthserum.rules.definition import Definition


@dataclass(kw_only=True)
class RuleAnswers:
    """The table of rules that can overturn the majority. Each entry is also a field of every reply.

    A new entry needs a default of None, since earlier records lack it, and a fitter of the same name in
    `truthserum_training.rules`.
    """

    surprisingly_popular: Annotated[
        _surprisingly_popular.SurprisinglyPopularAnswer | None, _surprisingly_popular.DEFINITION
    ]
    dmts: Annotated[_dmts.DmtsAnswer | None, _dmts.DEFINITION]
    ucm: Annotated[_ucm.UcmAnswer | None, _ucm.DEFINITION]


RULES: dict[str, Definition[Any, Any]] = {
    name: entry.__metadata__[0] for name, entry in get_type_hints(RuleAnswers, include_extras=True).items()
}
OVERTURNERS = ("verdict", *RULES)
POLICIES = ("verdict", "majority", *RULES)

if TYPE_CHECKING:
    Rule = str
    Overturner = str
    Policy = str
else:
    # Requests and manifests are checked against these names.
    Rule, Overturner, Policy = Literal[*RULES], Literal[*OVERTURNERS], Literal[*POLICIES]

RULE_TITLES: dict[Policy, str] = {
    "verdict": "The verdict",
    "majority": "The majority",
    **{name: rule.title for name, rule in RULES.items()},
}
"""How a sentence starts that speaks of each."""

FORMAT_1_RULES = ("surprisingly_popular", "dmts", "ucm")
"""Bundles and records of format 1 list the rules in this order, without their names. Never change it."""


def heading_of(policy: Policy) -> str:
    """Its name in a table's heading, such as "Surprisingly popular"."""
    name = RULE_TITLES[policy].removeprefix("The ").removesuffix(" rule")
    return name[0].upper() + name[1:]
