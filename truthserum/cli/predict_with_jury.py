"""`truthserum predict --jury`, which asks language models before it decides each batch."""

import asyncio
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from truthserum.asking.cascade import check_jury
from truthserum.asking.journal import Journal
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.predicting import ask_for_table
from truthserum.asking.runs import Run
from truthserum.cli.progress import on_standard_error
from truthserum.inference.model import Model
from truthserum.inference.tables import Scored, score
from truthserum.parsing import counted
from truthserum.tables import ReadOptions, read_batches
from truthserum.tables.source import STANDARD_STREAM


class JuryRun:
    """The answers are kept beside the output until it is complete, so a stopped run pays for none twice."""

    def __init__(
        self, model: Model, name: str, jury_path: Path, output: Path | None, spend_limit: float | None
    ) -> None:
        self._model, self._jury, self._spend_limit = model, JuryFile.read(jury_path), spend_limit
        check_jury(self._jury, model, name)
        is_stream = (
            output is None or str(output) == STANDARD_STREAM or (output.exists() and not output.is_file())
        )
        self._output = None if is_stream else output
        self._rows = self._calls = self._short = 0

    def scored(self, data: Path, options: ReadOptions, *, reasons: int) -> Generator[Scored]:
        model = self._model
        with ExitStack() as stack:
            expected = [*self._jury.fields, *model.manifest.table_schema.names]
            tables = stack.enter_context(closing(read_batches(data, options, expected=expected)))
            journal = None if self._output is None else stack.enter_context(closing(Journal(self._output)))
            self._run = run = Run(self._jury, journal, self._spend_limit)
            run.count_journal()
            assert model.manifest.cascade is not None
            for voter in model.manifest.cascade.voters:
                run.budget.expect(voter.name, voter.cost or 0.0)
            runner = stack.enter_context(asyncio.Runner())
            stack.callback(lambda: runner.run(run.aclose()))
            run.stop_on_signals(runner.get_loop())
            for table in tables:
                total = self._rows + len(table)
                with on_standard_error() as progress:

                    def on_row(total: int = total) -> None:
                        self._rows += 1
                        if run.stopped is None:
                            progress("Rows", self._rows, total, run.spent_so_far())

                    answered, askings = runner.run(ask_for_table(model, table, run, on_row))
                self._calls += sum(len(asking.asked) for asking in askings)
                self._short += sum(asking.fell_short for asking in askings)
                if self._short == self._rows and not any(call.vote for one in askings for call in one.calls):
                    why = "\n".join([run.stopped or "No voter gave a vote.", *run.abstentions()])
                    raise click.ClickException(why)
                yield score(model, answered, reasons=reasons, askings=askings)

    def finish(self) -> None:
        """Once the output is written."""
        run = self._run
        for line in run.abstentions():
            click.echo(line, err=True)
        calls, rows = counted(self._calls, "call"), counted(self._rows, "row")
        click.echo(f"{rows} took {calls}. {run.spent_in_all()}", err=True)
        short = f"{counted(self._short, 'row')} had too few answers, and so a referred decision."
        if run.stopped and self._short:
            raise click.ClickException(f"{run.stopped} {short} Run again to go on from here.")
        if self._short:
            click.echo(short, err=True)
        elif run.journal is not None:
            run.journal.path.unlink(missing_ok=True)
