"""Telling a waiting user how far training has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage, the steps done and the steps in all."""


def silently(_stage: str, _done: int, _total: int) -> None:
    """Show nothing."""


def prefixed(progress: Progress, prefix: str) -> Progress:
    """For stages that are gone through a second time."""
    return lambda stage, done, total: progress(f"{prefix}, {stage.lower()}", done, total)
