"""Showing a waiting user how far a command has come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import rich.progress
from rich.console import Console

_LINES_A_STAGE = 4
_SECONDS_APART = 60


class _Show(Protocol):
    def __call__(self, stage: str, done: int, total: int, note: str = "", /) -> None: ...


@contextmanager
def on_standard_error() -> Iterator[_Show]:
    """A bar on a terminal; in a log, a few lines for each stage, and one a minute in a long stage."""
    console = Console(stderr=True, markup=False, highlight=False)
    shown: set[tuple[str, int]] = set()
    columns = [rich.progress.TextColumn("{task.description}", markup=False), rich.progress.BarColumn()]
    with rich.progress.Progress(
        *columns,
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting", total=None, note="")

        printed = time.monotonic()

        def show(stage: str, done: int, total: int, note: str = "") -> None:
            nonlocal printed
            bar.update(task, description=stage, completed=done, total=total, note=note)
            step = stage, done * _LINES_A_STAGE // total
            if not console.is_terminal and (step not in shown or time.monotonic() - printed > _SECONDS_APART):
                shown.add(step)
                printed = time.monotonic()
                line = f"{stage}: {done} of {total}" if total > 1 else stage
                console.print(f"{line}, {note}" if note else line)

        yield show
