"""`truthserum models`, `pin` and `unpin`."""

import click

from truthserum.bundles.files import read_manifest
from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import load_model, models_option
from truthserum.errors import BundleError, InputError


@click.command()
@models_option
def models(repository: Repository) -> None:
    """List the models and their versions."""
    if not repository.names():
        click.echo(f"There is no model in {repository.root}: train one with `truthserum train`.", err=True)
    for name in repository.names():
        served, mark = repository.resolve(name), "pinned" if repository.pinned(name) else "served"
        for version in repository.versions(name):
            state = mark if version == served else ""
            click.echo(f"{f'{name}:{version}':24} {state:6}  {_describe(repository, name, version)}")


def _describe(repository: Repository, name: str, version: int) -> str:
    try:
        manifest = read_manifest(repository.folder(name, version))
    except BundleError as error:
        return f"broken: {error.message}"
    facts = [f"{manifest.created:%Y-%m-%d %H:%M} UTC", f"{len(manifest.voters)} voters"]
    if manifest.figures is not None:
        accuracy = manifest.figures.rules[manifest.policy].accuracy.value
        facts.append(f"{manifest.policy} {accuracy:.1%} held out")
    return "  ".join(facts)


@click.command()
@click.argument("reference", metavar="NAME:VERSION")
@models_option
def pin(reference: str, repository: Repository) -> None:
    """Serve this version of a model, whatever is trained later."""
    name, version = parse_reference(reference)
    if version is None:
        raise InputError(f"Name the version to pin, such as {name}:{repository.resolve(name)}.")
    load_model(repository, reference)
    repository.pin(name, version)
    click.echo(f"{reference} is pinned.")


@click.command()
@click.argument("name")
@models_option
def unpin(name: str, repository: Repository) -> None:
    """Serve the newest version of a model again."""
    repository.unpin(name)
    click.echo(f"{name}:{repository.resolve(name)}, the newest, is served.")
