"""Training as the commands show it: what was read, how far it has come, and what came of it."""

import click

from truthserum.bundle import REPORT_FILE
from truthserum.repository import Repository
from truthserum_training.dataset import Dataset, describe_columns
from truthserum_training.evaluation import summary
from truthserum_training.fitting import fit
from truthserum_training.options import Options
from truthserum_training.progress import on_standard_error
from truthserum_training.report import render


def train_and_publish(dataset: Dataset, options: Options, repository: Repository, name: str) -> None:
    """Fit, add the bundle to the repository, and print its held-out figures."""
    # A folder that cannot be made should fail now, not after the fit.
    repository.root.mkdir(parents=True, exist_ok=True)
    unlabeled = f" and {len(dataset.unlabeled):,} unlabeled" if len(dataset.unlabeled) else ""
    read = f"{len(dataset.labels):,} labelled rows{unlabeled}, {len(dataset.schema.classes)} classes."
    for line in [read, *describe_columns(dataset.schema), *dataset.notices]:
        click.echo(line, err=True)
    with on_standard_error() as progress:
        bundle = fit(dataset, options, progress).bundle
    manifest = bundle.manifest
    version = repository.publish(name, bundle, render(name, manifest))
    for notice in manifest.notices[len(dataset.notices) :]:
        click.echo(notice, err=True)
    if manifest.figures is not None:
        click.echo(f"\n{summary(manifest.figures)}\n")
    click.echo(f"Model:  {name}:{version}")
    click.echo(f"Report: {repository.folder(name, version) / REPORT_FILE}")
    if pinned := repository.pinned(name):
        click.echo(f"Version {pinned} is pinned: `truthserum unpin {name}` serves this one.", err=True)
