"""The options of `train` for unlabeled rows and for the columns' networks."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from truthserum_training.semi_supervised.pseudo_labels import SETTLERS
from truthserum_training.semi_supervised.settings import (
    IMAGE_ENCODER,
    TEXT_ENCODER,
    NetworkOptions,
    SemiSupervised,
)

_NEEDING_THE_FLAG = ("views", "settle_by", "translator")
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
        help=(
            "A pretrained model that reads text columns: a Hugging Face name, a folder, or none. It stays "
            f"frozen unless --semi-supervised trains it.  [default: none; with that flag, {TEXT_ENCODER}]"
        ),
    ),
    click.option(
        "--image-encoder",
        metavar="MODEL",
        help=f"A pretrained model that reads image columns and stays frozen, such as {IMAGE_ENCODER}.",
    ),
    click.option(
        "--translator",
        metavar="OUT BACK",
        nargs=2,
        multiple=True,
        help="Two translation models that make views of a text, in place of word edits. May be repeated.",
    ),
    click.option(
        "--steps",
        type=click.IntRange(0),
        help="How long a network trains. 0 freezes the text encoder.  [default: grows with the rows]",
    ),
    click.option(
        "--mirror", is_flag=True, help="An image keeps its class in a mirror, so views may flip it."
    ),
]


def semi_supervised_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `semi_supervised`, which is None without that flag, and `networks`."""

    @wraps(command)
    def gathered(
        *,
        semi_supervised: bool,
        steps: int | None,
        mirror: bool,
        text_encoder: str | None,
        image_encoder: str | None,
        **others: Any,
    ) -> None:
        context = click.get_current_context()
        for name in () if semi_supervised else _NEEDING_THE_FLAG:
            if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --semi-supervised.")
        views, settler, translators = map(others.pop, _NEEDING_THE_FLAG)
        text_encoder = text_encoder or (TEXT_ENCODER if semi_supervised else "none")
        text_encoder = None if text_encoder == "none" else text_encoder
        settings = SemiSupervised(
            views=views, settler=settler, text_encoder=text_encoder, translators=translators
        )
        frozen = {"text": None if semi_supervised and steps != 0 else text_encoder, "image": image_encoder}
        networks = NetworkOptions(
            frozen={kind: name for kind, name in frozen.items() if name}, steps=steps, mirror=mirror
        )
        command(semi_supervised=settings if semi_supervised else None, networks=networks, **others)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
