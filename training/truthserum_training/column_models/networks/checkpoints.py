"""The state of a long run on disk, so that the same command goes on where it was stopped."""

import os
import time
from pathlib import Path
from typing import Any

import torch

from truthserum.private_files import open_private

_SECONDS_APART = 20.0


class TrainingState:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._saved = path, time.monotonic()

    def beside(self, name: str) -> "TrainingState":
        """For another stage of the same run."""
        return TrainingState(self._path and self._path.with_stem(f"{self._path.stem}-{name}"))

    def load(self) -> Any | None:
        if self._path is None or not self._path.exists():
            return None
        return torch.load(self._path, map_location="cpu", weights_only=True)

    def save(self, state: object, *, last: bool) -> None:
        """Now and then, and at the end. A run that is killed meanwhile leaves the earlier state whole."""
        if self._path is None or not (last or time.monotonic() - self._saved >= _SECONDS_APART):
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self._path.with_suffix(f".{os.getpid()}.part")
        with open_private(unfinished, "wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._path)
        self._saved = time.monotonic()
