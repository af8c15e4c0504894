"""`truthserum models`, `pin` and `unpin`."""

from collections.abc import Iterator

import click

from truthserum.bundles.files import read_manifest
from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import load_model, models_option
from truthserum.errors import BundleError, InputError


@click.command()
@click.option(
    "--history", is_flag=True, help="List each training, promotion and pin, and what was then served."
)
@models_option
def models(history: bool, repository: Repository) -> None:
    """List the models and their versions."""
    if not repository.names():
        click.echo(f"There is no model in {repository.root}: train one with `truthserum train`.", err=True)
    for name in repository.names():
        for line in _history(repository, name) if history else _versions(repository, name):
            click.echo(line)


def _versions(repository: Repository, name: str) -> Iterator[str]:
    served, mark = repository.served(name), "pinned" if repository.pinned(name) else "served"
    for version in repository.versions(name):
        state = mark if version == served else "staged" if repository.is_staged(name, version) else ""
        yield f"{f'{name}:{version}':24} {state:6}  {_describe(repository, name, version)}"


def _history(repository: Repository, name: str) -> Iterator[str]:
    for event in repository.history(name):
        subject = name if event.version is None else f"{name}:{event.version}"
        served = "nothing" if event.served is None else f"{name}:{event.served}"
        line = f"{event.time}  {event.action:8}  {subject:24}  serving {served}"
        yield f"{line}  {event.evidence}" if event.evidence else line


def _describe(repository: Repository, name: str, version: int) -> str:
    try:
        manifest = read_manifest(repository.folder(name, version))
    except BundleError as error:
        return f"broken: {error.message}"
    facts = [f"{manifest.created:%Y-%m-%d %H:%M} UTC", f"{len(manifest.voters)} voters"]
    if manifest.figures is not None:
        objective = manifest.objective
        facts.append(f"{manifest.policy} {objective.shown(manifest.figures.served.score.value)} held out")
        facts += [f"({objective.title})"] * (objective.title != "accuracy")
    return "  ".join(facts)


@click.command()
@click.argument("reference", metavar="NAME:VERSION")
@models_option
def pin(reference: str, repository: Repository) -> None:
    """Serve this version of a model, whatever is trained later."""
    name, version = parse_reference(reference)
    if version is None:
        raise InputError(
            f"Name the version to pin, such as {name}:{max(repository.versions(name), default=1)}."
        )
    load_model(repository, reference)
    repository.pin(name, version)
    click.echo(f"{reference} is pinned.")


@click.command()
@click.argument("name")
@models_option
def unpin(name: str, repository: Repository) -> None:
    """Serve a model's newest version again, of those that are not staged."""
    repository.unpin(name)
    click.echo(f"{name}:{repository.resolve(name)}, the newest, is served.")
