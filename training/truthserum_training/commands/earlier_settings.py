"""The flags of `train` that a stored version was made with."""

from collections.abc import Iterator
from pathlib import Path

from truthserum.bundles.manifest import Manifest, Setting
from truthserum.encoding.schema import Schema
from truthserum.parsing.words import is_numeral

_VOTING = ("vote", "score", "passed")


def settings_of(manifest: Manifest, folder: Path) -> list[Setting]:
    """Formats 1 and 2, and the estimator, record no flags. Theirs are read from what they fitted."""
    settings = manifest.settings
    if settings is None:
        settings = [*_of_columns(manifest.table_schema), *_of_fitting(manifest), *_of_scores(manifest)]
    # The bundle has its own copy of each graph. One that the estimator fitted has seen the training rows.
    ready_made = {voter.name for voter in manifest.voters if not voter.rows}
    graphs = [
        ["--voter", f"{name}={folder / graph.file}"]
        for name, graph in manifest.graphs.voters.items()
        if graph.file and name in ready_made
    ]
    return [*settings, *graphs]


def unrecorded_flags(manifest: Manifest) -> Iterator[tuple[str, ...]]:
    """The manifest shows that one of each of these was passed, but not with what."""
    if manifest.format_version > 2:
        return
    if manifest.figures and manifest.figures.in_time:
        yield ("--time",)
    for column in manifest.table_schema.columns:
        if column.kind == "text" and column.tokenizer:
            yield "--text-encoder", "--semi-supervised"
        elif column.kind == "image" and column.bicubic:
            yield ("--image-encoder",)


def _of_columns(schema: Schema) -> Iterator[Setting]:
    if schema.target:
        yield ["--target", schema.target]
    for left_out in schema.left_out:
        if left_out.reason == "it is ignored":
            yield ["--ignore", left_out.name]
        elif left_out.reason == "it names the groups":
            yield ["--group", left_out.name]
    for column in schema.columns:
        if column.kind == "vote":
            yield ["--votes", column.name]
        elif column.kind == "image":
            yield from (["--type", f"{column.name}=image"], ["--image-size", str(column.side)])
        elif column.kind == "category" and column.keep_case:
            yield ["--keep-case", column.name]
        elif column.kind == "category" and not column.tick and all(map(is_numeral, column.levels)):
            yield ["--type", f"{column.name}=category"]
    yield from (["--missing", cell] for cell in schema.missing)


def _of_fitting(manifest: Manifest) -> Iterator[Setting]:
    objective, trial = manifest.objective, manifest.pseudo_labels
    if objective.name != "accuracy":
        yield ["--objective", objective.name]
    for cost in [] if objective.name == "distance" else objective.costs:
        yield ["--cost", f"{cost.true}:{cost.decided}={cost.amount:.15g}"]
    if manifest.referral:
        yield ["--max-error", str(manifest.referral.max_error)]
    if manifest.policy != "verdict":
        yield ["--policy", manifest.policy]
    has_choice = manifest.figures and any(one.kind not in _VOTING for one in manifest.table_schema.columns)
    if manifest.panel not in ("default", "custom") and has_choice:
        yield ["--panel", manifest.panel]
    if manifest.as_published:
        yield ["--as-published"]
    if manifest.seed:
        yield ["--seed", str(manifest.seed)]
    if trial:
        yield from (["--semi-supervised"], ["--views", str(trial.views)])
    # The other rule was the default, and so was no choice.
    if trial and trial.settled_by == "dmts":
        yield ["--settle-by", trial.settled_by]


def _of_scores(manifest: Manifest) -> Iterator[Setting]:
    for name, graph in manifest.graphs.voters.items():
        if graph.file is None:
            for label, column in zip(graph.classes, graph.inputs.values(), strict=True):
                yield ["--scores", f"{name}:{manifest.table_schema.classes[label]}={column}"]
