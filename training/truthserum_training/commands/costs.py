"""`--cost TRUE:DECIDED=AMOUNT`."""

from collections.abc import Sequence

import click

from truthserum.encoding.schema import ClassFinder
from truthserum.measures.objective import Cost
from truthserum.parsing import shown


def parse_cost(text: str, classes: Sequence[str]) -> Cost:
    """A class may itself hold a colon, so the colon that counts is the one with a class on each side."""
    pair, _, amount = text.rpartition("=")
    splits = [(pair[:at], pair[at + 1 :]) for at, character in enumerate(pair) if character == ":"]
    finder = ClassFinder(classes)
    fitting = [split for split in splits if None not in map(finder.position, split)]
    if len(fitting) > 1:
        raise click.BadParameter(f"{shown(text)} can be read as two pairs of classes.", param_hint="--cost")
    try:
        (true, decided), *_ = fitting or splits
        return Cost(true=true, decided=decided, amount=float(amount))
    except ValueError:
        raise click.BadParameter(
            f"write TRUE:DECIDED=AMOUNT, such as bad:good=5, not {shown(text)}.", param_hint="--cost"
        ) from None
