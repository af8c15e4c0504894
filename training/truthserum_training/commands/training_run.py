"""Training as the commands show it: what was read, how far it has come, and what came of it."""

import shutil
from dataclasses import replace

import click

from truthserum.bundles.files import REPORT_FILE, read_manifest
from truthserum.bundles.manifest import Manifest
from truthserum.bundles.repository import Repository
from truthserum.cli.progress import on_standard_error
from truthserum.errors import BundleError
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.dataset.summary import describe_columns
from truthserum_training.evaluation import summary
from truthserum_training.evaluation.cascade import cascade_sentences
from truthserum_training.evaluation.wording import rare_class_hint, referral_sentence
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
from truthserum_training.publishing import Published, publish
from truthserum_training.report.importance import column_importance
from truthserum_training.report.jury import jury_lines
from truthserum_training.report.pseudo_labels import trial_sentence
from truthserum_training.semi_supervised.settings import IMAGE_ENCODER, TEXT_ENCODER

_FAR_FEWER = 0.7
_FEW_LABELS = 2000


def train_and_publish(
    dataset: Dataset,
    options: Options,
    repository: Repository,
    name: str,
    *,
    objective_chosen: bool,
    stage: bool = False,
) -> Published:
    """Fit, add the bundle to the repository, and print its held-out figures."""
    # A folder that cannot be made should fail now, not after the fit.
    repository.root.mkdir(parents=True, exist_ok=True)
    unlabeled = f" and {len(dataset.unlabeled):,} unlabeled" if len(dataset.unlabeled) else ""
    read = f"{len(dataset.labels):,} labelled rows{unlabeled}, {len(dataset.schema.classes)} classes."
    for line in [
        read,
        *describe_columns(dataset.schema),
        *dataset.notices,
        *_fewer_rows(dataset, repository, name),
        *_encoder_hints(dataset, options),
    ]:
        click.echo(line, err=True)
    checkpoints = repository.root / name / f".checkpoints-{dataset.data_hash[:12]}"
    if checkpoints.exists():
        click.echo(
            f"A stopped run left checkpoints in {checkpoints}: the same options go on from them.", err=True
        )
    options = replace(options, networks=replace(options.networks, checkpoints=checkpoints))
    with on_standard_error() as progress:
        trained = fit(dataset, options, progress)
    bundle = trained.bundle
    manifest, importance = bundle.manifest, column_importance(bundle, trained.rows)
    published = publish(bundle, repository, name, stage=stage, importance=importance)
    shutil.rmtree(checkpoints, ignore_errors=True)
    for notice in manifest.notices[len(dataset.notices) :]:
        click.echo(notice, err=True)
    _show_figures(manifest, objective_chosen=objective_chosen)
    click.echo(f"Model:  {name}:{published.version}{', staged' if published.staged else ''}")
    click.echo(f"Report: {repository.folder(name, published.version) / REPORT_FILE}")
    if published.notice:
        click.echo(published.notice, err=True)
    elif not stage and (pinned := repository.pinned(name)):
        click.echo(f"Version {pinned} is pinned: `truthserum unpin {name}` serves this one.", err=True)
    return published


def _fewer_rows(dataset: Dataset, repository: Repository, name: str) -> list[str]:
    """Retraining on an export alone forgets the rows that the last version learned from."""
    try:
        last = repository.versions(name)[-1]
        manifest = read_manifest(repository.folder(name, last))
    except (IndexError, BundleError):
        return []
    before, now = manifest.profile.rows if manifest.figures else 0, len(dataset.labels)
    if now >= _FAR_FEWER * before:
        return []
    return [
        f"Version {last} learned from {before:,} labelled rows, and this one has only {now:,}. To keep the "
        "earlier rows, name their file too: train takes several."
    ]


def _encoder_hints(dataset: Dataset, options: Options) -> list[str]:
    kinds = {column.kind for column in dataset.schema.columns} - options.networks.frozen.keys()
    encoders = {"image": IMAGE_ENCODER} | ({} if options.semi_supervised else {"text": TEXT_ENCODER})
    return [
        f"With so few labels, a pretrained model usually does far better: try --{kind}-encoder {name}."
        for kind, name in encoders.items()
        if kind in kinds and 0 < len(dataset.labels) < _FEW_LABELS
    ]


def _show_figures(manifest: Manifest, *, objective_chosen: bool) -> None:
    if manifest.pseudo_labels is not None:
        click.echo(f"\n{trial_sentence(manifest.pseudo_labels, manifest.objective)}")
    if (figures := manifest.figures) is not None:
        click.echo(f"\n{summary(figures)}\n")
    if manifest.jury is not None and (lines := jury_lines(manifest.jury)):
        click.echo("\n".join([*lines, ""]))
    if manifest.cascade is not None and manifest.cascade.figures is not None:
        click.echo("\n".join([*cascade_sentences(manifest.cascade.figures, manifest.objective), ""]))
    if figures is None:
        return
    if manifest.referral is not None:
        click.echo(f"{referral_sentence(figures, manifest.referral.max_error)}\n")
    if not objective_chosen and (hint := rare_class_hint(figures)):
        click.echo(f"{hint}\n")
