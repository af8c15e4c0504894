"""`truthserum predict`."""

import re
from collections.abc import Generator
from contextlib import closing
from itertools import chain
from pathlib import Path

import click

from truthserum.bundles.files import read_bundle
from truthserum.bundles.repository import Repository, parse_reference
from truthserum.cli.jury_options import JURY_PATH, spend_limit_option
from truthserum.cli.options import cluster_option, model_option, models_option
from truthserum.cli.table_options import data_argument, output_option, table_options
from truthserum.inference.model import Model
from truthserum.inference.tables import Scored, Warnings, score
from truthserum.tables import ReadOptions, open_writer, read_batches, read_table
from truthserum.tables.writer import check_output


def _address(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    if url is not None and not re.fullmatch(
        r"https?://(\[[\w:.]+\]|[\w.-]+)(:\d+)?(/[!-~]*)?", url, re.ASCII
    ):
        raise click.BadParameter("give an address such as http://127.0.0.1:8000.")
    return url


@click.command()
@data_argument
@model_option
@models_option
@output_option
@click.option(
    "--reasons",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Add the N columns of each row that spoke most for its label, as reason_1 to reason_N.",
)
@click.option(
    "--transductive",
    is_flag=True,
    help="UCM as published: the rows of DATA are the reference set. Holds the whole file in memory.",
)
@click.option(
    "--jury", "jury_path", type=JURY_PATH, help="Ask its language models for the votes that each row needs."
)
@spend_limit_option
@cluster_option
@click.option(
    "--server",
    metavar="URL",
    callback=_address,
    help="Have this running server decide and record the rows. Its key is read from TRUTHSERUM_API_KEY.",
)
@table_options
def predict(
    data: Path,
    reference: str,
    repository: Repository,
    output: Path | None,
    reasons: int,
    transductive: bool,
    jury_path: Path | None,
    spend_limit: float | None,
    cluster: str | None,
    server: str | None,
    read_options: ReadOptions,
) -> None:
    """Decide each row of DATA: a file, a folder of Parquet files, or - for standard input."""
    if transductive and cluster:
        raise click.UsageError("--transductive needs every row on one machine, so it cannot have --cluster.")
    if transductive and reasons:
        raise click.UsageError("--reasons explains each row by itself, so it cannot have --transductive.")
    if jury_path and (transductive or cluster):
        raise click.UsageError(
            "--jury asks row by row from here, so it cannot have --transductive or --cluster."
        )
    if server and (transductive or cluster or jury_path):
        raise click.UsageError(
            "--server decides as that server does: drop --transductive, --cluster and --jury."
        )
    if spend_limit is not None and not jury_path:
        raise click.UsageError("--spend-limit is for the calls that --jury makes.")
    check_output(output, [data])
    name, version = parse_reference(reference)
    jury_run = None
    if server is not None:
        from truthserum.cli.predict_on_server import score_on_server

        batches = score_on_server(server, name, version, data, read_options, reasons=reasons)
    else:
        folder = repository.folder(name, repository.resolve(name, version))
        model = Model.load(folder)
        if jury_path is not None:
            from truthserum.cli.predict_with_jury import JuryRun

            jury_run = JuryRun(model, reference, jury_path, output, spend_limit)
            batches = jury_run.scored(data, read_options, reasons=reasons)
        elif cluster is None:
            batches = _score_here(model, data, read_options, transductive=transductive, reasons=reasons)
        else:
            from truthserum.inference.cluster import score_on_cluster

            batches = score_on_cluster(cluster, read_bundle(folder), data, read_options, reasons=reasons)
    warnings = Warnings()
    with closing(batches):
        first = next(batches)
        with open_writer(output, first.types) as write:
            for batch in chain([first], batches):
                write(batch.columns)
                warnings.add(batch.warnings)
    for line in (*batch.notices, *warnings.lines()):
        click.echo(line, err=True)
    if jury_run is not None:
        jury_run.finish()


def _score_here(
    model: Model, data: Path, options: ReadOptions, *, transductive: bool, reasons: int
) -> Generator[Scored]:
    names = model.manifest.table_schema.names
    if transductive:
        yield score(model, read_table(data, options, expected=names, blank_rows=True), transductive=True)
        return
    with closing(read_batches(data, options, expected=names)) as tables:
        for table in tables:
            yield score(model, table, reasons=reasons)
