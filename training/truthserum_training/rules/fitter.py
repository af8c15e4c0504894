"""What each rule's fitter is given and gives back.

A fitter is the module of this package that has the rule's name. It has `NEEDS_LABELS`, and a function `fit`
from `Examples` to a `FittedRule`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast

from truthserum.arrays import Floats, Integers
from truthserum.rules import Rule
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.panel.out_of_fold import PanelVotes, Round


@dataclass(frozen=True, kw_only=True)
class Examples:
    """What a rule may learn from, in order to decide beside the voters of `own`."""

    own: Round  # with the labels of its held-out rows taken away
    votes: PanelVotes  # out of fold, on other rows than those that `own` holds out
    labels: Integers  # of those rows
    costs: Floats | None  # (true, decided); None where all mistakes cost the same
    as_published: bool
    seed: int


class FittedRule(Protocol):
    def held_out(self, votes: PanelVotes, /) -> Any:
        """The findings that the rule's `observe` would give, for the rows that its round holds out."""

    def export(self, panel: GraphBuilder, features: str, /) -> bytes | None:
        """Add the outputs that `observe` reads to the panel graph, or return a graph of the rule's own."""

    def manifest_fields(self) -> dict[str, Any]:
        return {}


class Fitter(Protocol):
    NEEDS_LABELS: bool

    def fit(self, examples: Examples) -> FittedRule: ...


def fitter_of(rule: Rule) -> Fitter:
    return cast(Fitter, import_module(f"{__package__}.{rule}"))
