"""`truthserum train`."""

import shlex
from pathlib import Path
from typing import cast

import click

from truthserum.cli.options import models_option
from truthserum.cli.table_options import TABLE_PATH, data_argument, table_options
from truthserum.repository import Repository, check_name
from truthserum.rules import POLICIES, Policy
from truthserum.schema import KINDS, Kind
from truthserum.tables import ReadOptions, read_table
from truthserum_training.commands.publishing import train_and_publish
from truthserum_training.dataset import prepare
from truthserum_training.options import Options
from truthserum_training.panels import PANELS, Panel


def _kinds(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Kind]:
    kinds = {}
    for pair in pairs:
        column, equals, kind = pair.rpartition("=")
        if not equals or kind not in KINDS:
            raise click.BadParameter(f"write COLUMN=KIND, where KIND is one of {', '.join(KINDS)}.")
        kinds[column] = cast(Kind, kind)
    return kinds


@click.command()
@data_argument
@click.option("--target", metavar="COLUMN", required=True, help="The column to predict, by name or number.")
@click.option("--name", required=True, help="The model's name. Training it again adds a version.")
@models_option
@click.option("--panel", type=click.Choice(PANELS), default="default", help="Which voters to fit.")
@click.option(
    "--policy", type=click.Choice(POLICIES), help="What gives a decision its label.  [default: verdict]"
)
@click.option(
    "--unlabeled", metavar="FILE", type=TABLE_PATH, help="Rows with no target, for beliefs and UCM."
)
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
@table_options
def train(
    data: Path,
    *,
    target: str,
    name: str,
    repository: Repository,
    panel: Panel,
    policy: Policy | None,
    unlabeled: Path | None,
    ignore: tuple[str, ...],
    kinds: dict[str, Kind],
    keep_case: tuple[str, ...],
    as_published: bool,
    seed: int,
    read_options: ReadOptions,
) -> None:
    """Fit a model to a table, and add it to the model repository."""
    check_name(name)
    table = read_table(data, read_options, expected=[target])
    extra = None if unlabeled is None else read_table(unlabeled, read_options, expected=table.names)
    dataset = prepare(table, target=target, ignore=ignore, kinds=kinds, keep_case=keep_case, unlabeled=extra)
    del table, extra
    options = Options(panel=panel, policy=policy, as_published=as_published, seed=seed, jobs=-1)
    train_and_publish(dataset, options, repository, name)
    click.echo(f"Next:   {shlex.join(['truthserum', 'serve', '--models', str(repository.root)])}")
