"""Telling a waiting user how far training has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

Progress = Callable[[str, int, int], None]
"""Called with a stage, the steps done and the steps in all."""

_LINES_A_STAGE = 4
_SECONDS_APART = 60


def silently(_stage: str, _done: int, _total: int) -> None:
    """Show nothing."""


def prefixed(progress: Progress, prefix: str) -> Progress:
    """For stages that are gone through a second time."""
    return lambda stage, done, total: progress(f"{prefix}, {stage.lower()}", done, total)


@contextmanager
def on_standard_error() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a few lines for each stage, and one a minute in a long stage."""
    console = Console(stderr=True, markup=False, highlight=False)
    shown: set[tuple[str, int]] = set()
    columns = [rich.progress.TextColumn("{task.description}", markup=False), rich.progress.BarColumn()]
    with rich.progress.Progress(
        *columns,
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting", total=None)

        printed = time.monotonic()

        def show(stage: str, done: int, total: int) -> None:
            nonlocal printed
            bar.update(task, description=stage, completed=done, total=total)
            step = stage, done * _LINES_A_STAGE // total
            if not console.is_terminal and (step not in shown or time.monotonic() - printed > _SECONDS_APART):
                shown.add(step)
                printed = time.monotonic()
                console.print(f"{stage}: {done} of {total}" if total > 1 else stage)

        yield show
