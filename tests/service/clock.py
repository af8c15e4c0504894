"""A wall clock that a test can set for other processes, through libfaketime."""

from contextlib import contextmanager
from pathlib import Path

import pytest


class FakeClock:
    """Processes that start with `environment` follow it."""

    def __init__(self, folder):
        if (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)) is None:
            pytest.skip("libfaketime is not installed")
        self._file = folder / "clock"
        self._set("+0d")
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }

    @contextmanager
    def ahead(self, *, days):
        self._set(f"+{days}d")
        try:
            yield
        finally:
            self._set("+0d")

    def _set(self, offset):
        staged = self._file.with_suffix(".new")
        staged.write_text(offset)
        staged.replace(self._file)
