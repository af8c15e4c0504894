"""Training as the commands show it: what was read, how far it has come, and what came of it."""

import shutil
from dataclasses import replace

import click

from truthserum.bundles.files import REPORT_FILE
from truthserum.bundles.manifest import Manifest
from truthserum.bundles.repository import Repository
from truthserum_training.data.dataset import Dataset
from truthserum_training.data.summary import describe_columns
from truthserum_training.evaluation import summary
from truthserum_training.evaluation.wording import rare_class_hint, referral_sentence
from truthserum_training.fitting.pipeline import fit
from truthserum_training.options import Options
from truthserum_training.progress import on_standard_error
from truthserum_training.report import render
from truthserum_training.report.importance import column_importance
from truthserum_training.report.pseudo_labels import trial_sentence


def train_and_publish(
    dataset: Dataset, options: Options, repository: Repository, name: str, *, objective_chosen: bool
) -> None:
    """Fit, add the bundle to the repository, and print its held-out figures."""
    # A folder that cannot be made should fail now, not after the fit.
    repository.root.mkdir(parents=True, exist_ok=True)
    unlabeled = f" and {len(dataset.unlabeled):,} unlabeled" if len(dataset.unlabeled) else ""
    read = f"{len(dataset.labels):,} labelled rows{unlabeled}, {len(dataset.schema.classes)} classes."
    for line in [read, *describe_columns(dataset.schema), *dataset.notices]:
        click.echo(line, err=True)
    checkpoints = repository.root / name / f".checkpoints-{dataset.data_hash[:12]}"
    if checkpoints.exists():
        click.echo(
            f"A stopped run left checkpoints in {checkpoints}: the same options go on from them.", err=True
        )
    options = replace(options, networks=replace(options.networks, checkpoints=checkpoints))
    with on_standard_error() as progress:
        bundle = fit(dataset, options, progress).bundle
    manifest, importance = bundle.manifest, column_importance(bundle, dataset.encoded)
    version = repository.publish(name, bundle, render(name, manifest, importance=importance))
    shutil.rmtree(checkpoints, ignore_errors=True)
    for notice in manifest.notices[len(dataset.notices) :]:
        click.echo(notice, err=True)
    _show_figures(manifest, objective_chosen=objective_chosen)
    click.echo(f"Model:  {name}:{version}")
    click.echo(f"Report: {repository.folder(name, version) / REPORT_FILE}")
    if pinned := repository.pinned(name):
        click.echo(f"Version {pinned} is pinned: `truthserum unpin {name}` serves this one.", err=True)


def _show_figures(manifest: Manifest, *, objective_chosen: bool) -> None:
    if manifest.pseudo_labels is not None:
        click.echo(f"\n{trial_sentence(manifest.pseudo_labels, manifest.objective)}")
    if (figures := manifest.figures) is None:
        click.echo(
            "With no true labels the rules are unguarded, there is no verdict, "
            f"and {manifest.policy} decides.",
            err=True,
        )
        return
    click.echo(f"\n{summary(figures)}\n")
    if manifest.referral is not None:
        click.echo(f"{referral_sentence(figures, manifest.referral.max_error)}\n")
    if not objective_chosen and (hint := rare_class_hint(figures)):
        click.echo(f"{hint}\n")
