"""Options that several commands share."""

from pathlib import Path

import click

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.inference.model import Model

models_option = click.option(
    "--models",
    "repository",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="models",
    envvar="TRUTHSERUM_MODELS",
    callback=lambda _context, _option, root: Repository(root),
    help="The model repository.",
)
model_option = click.option(
    "--model",
    "reference",
    metavar="NAME[:VERSION]",
    required=True,
    help="With no version, the one that is served: the pinned one, or else the newest not staged.",
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Do the work on this Dask cluster, such as tcp://scheduler:8786."
)


def load_model(repository: Repository, reference: str) -> Model:
    """The checked model that NAME[:VERSION] stands for."""
    name, version = parse_reference(reference)
    return Model.load(repository.folder(name, repository.resolve(name, version)))
