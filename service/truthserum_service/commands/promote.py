"""`truthserum promote`."""

import click

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import load_model, models_option
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum_service.audit.scoring.comparison import compare_versions
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import open_store, sources_of


@click.command()
@click.argument("reference", metavar="NAME:VERSION")
@click.option(
    "--if-better",
    is_flag=True,
    help="Only if it beats the served version on recorded outcomes that neither was trained on.",
)
@models_option
@audit_url_option
def promote(reference: str, if_better: bool, repository: Repository, audit_url: str) -> None:
    """Serve this version of a model, such as one that `train --stage` published."""
    name, version = parse_reference(reference)
    if version is None:
        newest = max(repository.versions(name), default=1)
        raise InputError(f"Name the version to promote, such as {name}:{newest}.")
    candidate, evidence = load_model(repository, reference), None
    if if_better:
        if (served := repository.served(name)) in (None, version):
            state = "is served already" if served else "has no served version to beat"
            raise InputError(f"{reference} {state}: leave out --if-better.")
        evidence = _evidence(candidate, reference, repository, f"{name}:{served}", audit_url)
    repository.promote(name, version, evidence)
    pinned = f" It is pinned, until `truthserum unpin {name}`." if repository.pinned(name) else ""
    click.echo(f"{reference} is served.{pinned}")


def _evidence(candidate: Model, reference: str, repository: Repository, served: str, audit_url: str) -> str:
    """Print it, and exit with 1 unless the candidate is better."""
    database = open_store(audit_url)
    sources = sources_of(database, parse_reference(served)[0])
    result = compare_versions(database, sources, candidate, load_model(repository, served))
    if isinstance(result, int):
        raise InputError(
            f"There is no recorded outcome to compare them on, apart from {result:,} that one of them was "
            f"trained on. {reference} is not promoted: report newer outcomes, or train on older ones alone."
        )
    objective, gain = candidate.manifest.objective, result.gain
    evidence = (
        f"On {result.rows:,} recorded outcomes, the {objective.title} of {reference} is "
        f"{objective.shown(result.candidate_score)} and that of {served} is "
        f"{objective.shown(result.served_score)}. "
        f"The gain is {objective.shown_gain(gain.value)} (95% interval {objective.shown_gain(gain.low)} to "
        f"{objective.shown_gain(gain.high)}, paired p = {result.p_value:.2g})."
    )
    click.echo(evidence)
    if result.trained_on:
        click.echo(
            f"{result.trained_on:,} further outcomes were left out, since one of them was trained on those."
        )
    if result.refused:
        click.echo(f"{reference} refuses {result.refused:,} of the inputs, which count as mistakes.")
    if not result.won:
        click.echo(f"That does not show {reference} to be better, so {served} is still served.")
        raise SystemExit(1)
    return evidence
