"""`truthserum promote`."""

from datetime import datetime

import click

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.options import load_model, models_option
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.parsing import counted
from truthserum_service.audit.reading import Filters, list_records
from truthserum_service.audit.scoring.comparison import ReplayedOutcomes, replay_outcomes
from truthserum_service.audit.store.database import Database
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import open_store, since_option, sources_of, until_option


@click.command()
@click.argument("reference", metavar="NAME:VERSION")
@click.option(
    "--if-better",
    is_flag=True,
    help="Only if it beats the served version by that one's objective, on outcomes new to both.",
)
@since_option
@until_option
@models_option
@audit_url_option
def promote(
    reference: str,
    if_better: bool,
    since: datetime | None,
    until: datetime | None,
    repository: Repository,
    audit_url: str,
) -> None:
    """Serve this version of a model, such as one that `train --stage` published."""
    name, version = parse_reference(reference)
    if version is None:
        newest = max(repository.versions(name), default=1)
        raise InputError(f"Name the version to promote, such as {name}:{newest}.")
    candidate, evidence = load_model(repository, reference), None
    if if_better:
        if (served_version := repository.served(name)) in (None, version):
            state = "is served already" if served_version else "has no served version to beat"
            raise InputError(f"{reference} {state}: leave out --if-better.")
        served_reference = f"{name}:{served_version}"
        served = load_model(repository, served_reference)
        _check_referral(candidate, served, reference)
        database = open_store(audit_url)
        span = Filters(all=True, model=name, trial=False, since=since, until=until)
        sources = sources_of(database, name, trials=False)
        replayed = replay_outcomes(database, sources, span, candidate=candidate, served=served)
        evidence = _evidence(replayed, reference, served_reference)
        _check_newest_request(candidate, database, name, reference)
    elif since or until:
        raise InputError("--since and --until choose the decisions to compare on: pass --if-better too.")
    repository.promote(name, version, evidence)
    pinned = f" It is pinned, until `truthserum unpin {name}`." if repository.pinned(name) else ""
    click.echo(f"{reference} is served.{pinned}")


def _check_referral(candidate: Model, served: Model, reference: str) -> None:
    """A better score does not make up for deciding the rows that people were to decide."""
    old, new = served.manifest.referral, candidate.manifest.referral
    if old is not None and (new is None or new.max_error > old.max_error):
        raise InputError(
            f"The served version has the referral limit --max-error {old.max_error:g}, and {reference} has "
            f"{'none' if new is None else format(new.max_error, 'g')}, so it is not promoted. "
            "Train it with that limit, or leave out --if-better to drop the limit."
        )


def _check_newest_request(candidate: Model, database: Database, name: str, reference: str) -> None:
    """It shows what callers send today, whatever span the versions were compared on."""
    live = Filters(all=True, model=name, trial=False)
    for newest in list_records(database, live, limit=1, cursor=None).decisions:
        try:
            candidate.encoder.encode_rows([newest.input])
        except InputError as error:
            raise InputError(
                f"{reference} would refuse the newest recorded request, so it is not promoted. "
                f"{error.message.replace('Row 0', 'That request', 1)} "
                "Update the callers first, or leave out --if-better."
            ) from error


def _evidence(replayed: ReplayedOutcomes, candidate: str, served: str) -> str:
    """Print it, and exit with 1 unless the candidate is better."""
    left_out, truth, objective = replayed.left_out, replayed.truth, replayed.truth.objective
    if left_out.trained_on:
        click.echo(f"Left out {counted(left_out.trained_on, 'outcome')} that one of them was trained on.")
    if left_out.refused:
        click.echo(f"Left out {counted(left_out.refused, 'outcome')} whose input one of them cannot decide.")
    if left_out.reason and not len(truth.labels):
        raise InputError(
            f"The outcomes cannot tell whether {candidate} is better, so {served} is still served. "
            f"{left_out.reason}"
        )
    if left_out.reason:
        click.echo(
            f"Left out {counted(left_out.unrepresentative, 'outcome')} that cannot stand for the other "
            f"decisions of their version. {left_out.reason}"
        )
    if not len(truth.labels):
        raise InputError(
            f"There is no recorded outcome to compare them on, so {candidate} is not promoted: "
            "report newer outcomes, train on older ones alone, or widen any --since and --until."
        )
    comparison = truth.compare(replayed.of_candidate, replayed.of_served)
    gain = comparison.gain
    evidence = (
        f"On {counted(len(truth.labels), 'recorded outcome')}, the {objective.title} of {candidate} is "
        f"{objective.shown(truth.score(replayed.of_candidate).value)} and that of {served} is "
        f"{objective.shown(truth.score(replayed.of_served).value)}. "
        f"The gain is {objective.shown_gain(gain.value)} (95% interval {objective.shown_gain(gain.low)} to "
        f"{objective.shown_gain(gain.high)}, paired p = {comparison.p_value:.2g})."
    )
    click.echo(evidence)
    if not comparison.better:
        click.echo(f"That does not show {candidate} to be better, so {served} is still served.")
        raise SystemExit(1)
    return evidence
