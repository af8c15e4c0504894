"""The options of `train` for unlabeled rows and for the columns' networks."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from truthserum_training.semi_supervised.pseudo_labels import SETTLERS
from truthserum_training.semi_supervised.settings import TEXT_ENCODER, NetworkOptions, SemiSupervised

_NEEDING_THE_FLAG = ("views", "settle_by", "text_encoder", "translator")
_OPTIONS = [
    click.option("--semi-supervised", is_flag=True, help="Learn from unlabeled rows too, by pseudo-labels."),
    click.option(
        "--views",
        type=click.IntRange(2, 15),
        help="How many views of a row vote on its pseudo-label.  [default: 5; for text, 3]",
    ),
    click.option(
        "--settle-by",
        type=click.Choice(SETTLERS),
        default=SemiSupervised.settler,
        help="What settles a close vote of the views.",
    ),
    click.option(
        "--text-encoder",
        metavar="MODEL",
        default=TEXT_ENCODER,
        help="The pretrained encoder of text columns: a Hugging Face name, a folder, or none.",
    ),
    click.option(
        "--translator",
        metavar="OUT BACK",
        nargs=2,
        multiple=True,
        help="Two translation models that make views of a text, in place of word edits. May be repeated.",
    ),
    click.option(
        "--steps", type=click.IntRange(1), help="How long a network trains.  [default: grows with the rows]"
    ),
    click.option(
        "--mirror", is_flag=True, help="An image keeps its class in a mirror, so views may flip it."
    ),
]


def semi_supervised_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `semi_supervised`, which is None without that flag, and `networks`."""

    @wraps(command)
    def gathered(*, semi_supervised: bool, steps: int | None, mirror: bool, **others: Any) -> None:
        context = click.get_current_context()
        for name in () if semi_supervised else _NEEDING_THE_FLAG:
            if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --semi-supervised.")
        views, settler, encoder, translators = map(others.pop, _NEEDING_THE_FLAG)
        settings = SemiSupervised(
            views=views,
            settler=settler,
            text_encoder=None if encoder == "none" else encoder,
            translators=translators,
        )
        networks = NetworkOptions(steps=steps, mirror=mirror)
        command(semi_supervised=settings if semi_supervised else None, networks=networks, **others)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
