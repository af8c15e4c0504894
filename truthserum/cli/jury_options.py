"""Options of the commands that take a jury file."""

import math
from pathlib import Path
from typing import Any

import click

JURY_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)


class Dollars(click.FloatRange):
    """No comparison with NaN fails, so a plain range would take it for no limit at all."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount = super().convert(value, param, ctx)
        return self.fail("give an amount in dollars.", param, ctx) if not math.isfinite(amount) else amount


spend_limit_option = click.option(
    "--spend-limit",
    metavar="DOLLARS",
    type=Dollars(min=0),
    help="Stop before the run has cost this much, counting what it cost before it was last stopped.",
)
