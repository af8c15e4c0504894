"""`truthserum train`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click
from joblib import parallel_config

from truthserum.aggregation.columns import with_parts
from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.manifest import Setting
from truthserum.bundles.repository import Repository, check_name
from truthserum.cli.jury_options import JURY_PATH, Dollars
from truthserum.cli.options import cluster_option, models_option
from truthserum.cli.table_options import TABLE_PATH, labels_option, table_options
from truthserum.encoding.schema import KINDS, Kind
from truthserum.inference.dask_client import connected
from truthserum.measures.objective import OBJECTIVES, Objective, ObjectiveName
from truthserum.rules import POLICIES, Policy
from truthserum.tables import ReadOptions, read_table
from truthserum_training.cascade.settings import CascadeSettings, check_voters
from truthserum_training.commands.costs import parse_cost
from truthserum_training.commands.retraining import InheritingCommand, for_manifest
from truthserum_training.commands.semi_supervised import semi_supervised_options
from truthserum_training.commands.training_run import train_and_publish
from truthserum_training.commands.voters import graph_voters, joined_with_voters, outside_voters, score_voters
from truthserum_training.commands.workers import local_workers
from truthserum_training.dataset.inference import IMAGE_SIDE
from truthserum_training.dataset.preparing import NO_COLUMN, prepare
from truthserum_training.options import Options
from truthserum_training.own_voters.voter import declared_unseen, forms_of
from truthserum_training.panel.members import PANELS, Panel
from truthserum_training.semi_supervised.settings import NetworkOptions, SemiSupervised

_ENCODED_IMAGE_SIDE = 112
"""Half of what most encoders were trained on, and a quarter of the work."""


def _kinds(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Kind]:
    kinds = {}
    for pair in pairs:
        column, equals, kind = pair.rpartition("=")
        if not equals or kind not in KINDS:
            raise click.BadParameter(f"write COLUMN=KIND, where KIND is one of {', '.join(KINDS)}.")
        kinds[column] = kind
    return kinds


_SECTIONS = {
    "What everyone needs": ["--target", "--name", "--objective"],
    "What is decided": ["--cost", "--max-error", "--policy"],
    "Rows that belong together": ["--group", "--time"],
    "Voters": ["--panel", "--votes", "--labels", "--scores", "--voter", "--unseen-by", "--as-published"],
    "A jury of language models": ["--jury", "--max-cost"],
    "Columns": ["--ignore", "--type", "--keep-case"],
    "Text, images and unlabeled rows": [
        *["--text-encoder", "--image-encoder", "--image-size", "--unlabeled", "--semi-supervised"],
        *["--views", "--settle-by", "--translator", "--steps", "--mirror"],
    ],
    "The run": ["--models", "--stage", "--fresh", "--forget", "--seed", "--cluster"],
    "Reading a file that is ambiguous": [],
}


@click.command(cls=InheritingCommand, sections=_SECTIONS)
@click.argument("data", type=TABLE_PATH, nargs=-1, required=True)
@click.option("--target", metavar="COLUMN", help="The column to predict, by name or number.")
@click.option(
    "--name",
    required=True,
    help="The model's name. Training it again adds a version, with the served one's settings.",
)
@click.option(
    "--objective",
    type=click.Choice(OBJECTIVES),
    help="What to get right. With balanced, each class counts the same, however rare.  [default: accuracy]",
)
@click.option(
    "--cost",
    "costs",
    metavar="TRUE:DECIDED=AMOUNT",
    multiple=True,
    help="What one kind of mistake costs, such as bad:good=5. Other mistakes cost 1. May be repeated.",
)
@click.option(
    "--max-error",
    metavar="RATE",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Mark the least sure decisions as referred, so that at most this share of the others is wrong.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help=(
        "Rows with one value in this column, such as a patient's, are held out together. "
        "By default it is looked for, unless you pass none."
    ),
)
@click.option(
    "--time",
    metavar="COLUMN",
    help=(
        "Measure on rows that are later, by this date or number, than those that were learned from. "
        "By default it is looked for, unless you pass none."
    ),
)
@models_option
@click.option(
    "--panel",
    type=click.Choice(PANELS),
    help="Which voters to fit.  [default: default; with no target or only votes, none]",
)
@click.option(
    "--policy", type=click.Choice(POLICIES), help="What gives a decision its label.  [default: verdict]"
)
@click.option(
    "--unlabeled",
    metavar="FILE",
    type=TABLE_PATH,
    help="Rows with no target, for beliefs, UCM and --semi-supervised.",
)
@click.option(
    "--votes",
    metavar="NAME_OR_PATTERN,...",
    multiple=True,
    help="Columns of votes, such as 'gpt-*'. A blank is an abstention. With these, --target is optional.",
)
@labels_option
@click.option(
    "--jury",
    "jury_path",
    type=JURY_PATH,
    help="The jury file that `ask` was given. Its voters' columns are the votes, and a cascade is learned.",
)
@click.option(
    "--max-cost",
    metavar="DOLLARS",
    type=Dollars(min=0),
    help="The highest mean price of an item. By default, the least that is within half a point of all.",
)
@click.option(
    "--scores",
    metavar="VOTER:CLASS=COLUMN",
    multiple=True,
    help="A column that holds a voter's probability for a class. May be repeated.",
)
@click.option(
    "--voter",
    "graphs",
    metavar="NAME=FILE.onnx",
    multiple=True,
    help="A classifier of your own, whose inputs are named as the columns are. May be repeated.",
)
@click.option(
    "--unseen-by",
    metavar="VOTER",
    multiple=True,
    help="State that this voter of --voter or --scores has learned from none of the rows. May be repeated.",
)
@click.option("--stage", is_flag=True, help="Publish the version, but do not serve it until it is promoted.")
@click.option("--fresh", is_flag=True, help="Inherit no setting from the served version.")
@click.option("--forget", metavar="FLAG", multiple=True, help="Do not inherit this one. May be repeated.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. May be repeated.")
@click.option(
    "--type",
    "kinds",
    metavar="COLUMN=KIND",
    multiple=True,
    callback=_kinds,
    help=f"Override what is inferred: {', '.join(KINDS)}. May be repeated.",
)
@click.option("--keep-case", metavar="COLUMN", multiple=True, help="Tell its values apart by letter case.")
@click.option("--as-published", is_flag=True, help="Fit the rules as the papers print them, with no guards.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same model.")
@semi_supervised_options
@click.option(
    "--image-size",
    type=click.IntRange(8, 256),
    help=(
        "The side, in pixels, that images are scaled to.  "
        f"[default: {IMAGE_SIDE}; with --image-encoder, {_ENCODED_IMAGE_SIDE}]"
    ),
)
@cluster_option
@table_options
def train(
    data: tuple[Path, ...],
    *,
    target: str | None,
    name: str,
    objective: ObjectiveName | None,
    costs: tuple[str, ...],
    max_error: float | None,
    group: str | None,
    time: str | None,
    repository: Repository,
    panel: Panel | None,
    policy: Policy | None,
    unlabeled: Path | None,
    votes: tuple[str, ...],
    labels: list[str],
    jury_path: Path | None,
    max_cost: float | None,
    scores: tuple[str, ...],
    graphs: tuple[str, ...],
    unseen_by: tuple[str, ...],
    stage: bool,
    ignore: tuple[str, ...],
    kinds: dict[str, Kind],
    keep_case: tuple[str, ...],
    as_published: bool,
    seed: int,
    semi_supervised: SemiSupervised | None,
    networks: NetworkOptions,
    image_size: int | None,
    cluster: str | None,
    read_options: ReadOptions,
    settings: list[Setting],
    order: list[str],
) -> None:
    """Fit a model to a table, and add it to the model repository.

    DATA is a file, or several whose columns are matched by name.
    """
    check_name(name)
    jury = _jury(jury_path, max_cost, bool(votes or labels), policy)
    if jury is not None:
        votes, labels = tuple(jury.voters), jury.labels
    _check_voters(target, bool(votes or scores or graphs), panel, policy)
    expected = [target] if target else with_parts(votes)
    table = joined_with_voters(
        [read_table(path, read_options, expected=expected) for path in data], votes, target
    )
    extra = None if unlabeled is None else read_table(unlabeled, read_options, expected=table.names)
    if jury is not None:
        check_voters(jury, table)
    scorers = score_voters(scores, table)
    own_voters = declared_unseen([*graph_voters(graphs, table), *scorers], unseen_by)
    scored = {
        column: label
        for one in scorers
        for column, label in zip(one.inputs.values(), one.labels, strict=True)
    }
    named = [target, *(column for column in (group, time) if column != NO_COLUMN), *ignore, *scored]
    taken = [table.resolve(column) for column in named if column]
    dataset = prepare(
        table,
        target=target,
        votes=outside_voters(votes, table, taken),
        listed=labels,
        scores=scored,
        passed=forms_of(own_voters),
        ignore=ignore,
        kinds=kinds,
        keep_case=keep_case,
        group=group,
        time=time,
        unlabeled=extra,
        order=order,
        find_images=semi_supervised is not None or "image" in networks.frozen,
        image_side=image_size or (_ENCODED_IMAGE_SIDE if "image" in networks.frozen else IMAGE_SIDE),
        bicubic="image" in networks.frozen,
    )
    settings = for_manifest(settings, table)
    cascade = None if jury is None else CascadeSettings.of(jury, max_cost, dataset, table, extra)
    if cascade is not None:
        dataset = replace(dataset, notices=[*dataset.notices, *cascade.notices])
    del table, extra
    for kind in networks.frozen.keys() - {column.kind for column in dataset.schema.columns}:
        if kind == "image" or semi_supervised is None:
            raise click.UsageError(
                f"--{kind}-encoder has no column to read: name one with --type COLUMN={kind}."
            )
    only_votes = all(column.kind in ("vote", "score", "passed") for column in dataset.schema.columns)
    if only_votes and panel not in (None, "none"):
        raise click.UsageError(f"--panel {panel} has no column to learn from: only votes are left.")
    panel = panel or ("none" if target is None or only_votes else "default")
    options = Options(
        panel=panel,
        own_voters=own_voters,
        policy=policy,
        objective=Objective(
            name=objective or "accuracy", costs=[parse_cost(cost, dataset.schema.classes) for cost in costs]
        ),
        max_error=max_error,
        cascade=cascade,
        as_published=as_published,
        semi_supervised=semi_supervised,
        networks=networks,
        seed=seed,
        settings=settings,
        jobs=-1,
    )
    with local_workers() if cluster is None else _fitting_on(cluster):
        published = train_and_publish(
            dataset, options, repository, name, objective_chosen=bool(objective or costs), stage=stage
        )
    following = ["promote", f"{name}:{published.version}"] if published.staged else ["serve"]
    if jury_path is not None and not published.staged:
        following += ["--jury", f"{name}={jury_path}"]
    click.echo(f"Next:   {shlex.join(['truthserum', *following, '--models', str(repository.root)])}")


def _jury(path: Path | None, max_cost: float | None, named: bool, policy: Policy | None) -> JuryFile | None:
    if path is None:
        if max_cost is not None:
            raise click.UsageError("--max-cost limits the price of a cascade, which needs --jury.")
        return None
    if named:
        raise click.UsageError("The jury file names the voters and labels: drop --votes and --labels.")
    if policy not in (None, "verdict"):
        raise click.UsageError(
            f"A cascade stops when the verdict is sure, so it cannot have --policy {policy}."
        )
    return JuryFile.read(path)


def _check_voters(target: str | None, brought: bool, panel: Panel | None, policy: Policy | None) -> None:
    if not brought and target is None:
        raise click.UsageError(
            "Name the column to predict with --target, or the outside voters with --votes."
        )
    if not brought and panel == "none":
        raise click.UsageError("--panel none leaves no voter: name the outside voters with --votes.")
    if target is None and panel not in (None, "none"):
        raise click.UsageError(f"--panel {panel} is fitted on true labels: name their column with --target.")
    if target is None and policy == "dmts":
        raise click.UsageError(
            f"--policy {policy} is fitted on true labels: name their column with --target."
        )


@contextmanager
def _fitting_on(cluster: str) -> Iterator[None]:
    with connected(cluster) as client, parallel_config(backend="dask", client=client):
        yield
