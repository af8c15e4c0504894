"""Drift as it happens: a random sample of a model's latest rows, compared with its training rows."""

import threading
import time
from dataclasses import dataclass
from random import random

import numpy as np

from truthserum.encoding.encoder import Encoder
from truthserum.encoding.profile import ColumnSpread, Profile, bin_features
from truthserum.encoding.rows import Encoded, RowWarning
from truthserum_service.audit.scoring.drift import Baseline

FEWEST_ROWS = 100
MOST_ROWS = 500

_FALSE_ALARM = 1e-6
"""The chance that a sample of unshifted rows names any column. A busy worker takes 40,000 samples a day."""

_LOG_SECONDS = 600.0


def monitored(profile: Profile) -> list[ColumnSpread]:
    """Not dates, most of which move on from training's by their nature."""
    return [spread for spread in profile.columns if spread.kind != "date"]


@dataclass(frozen=True)
class Check:
    """`shifted` has the stability index of each column that shifted. Unless it is `news`, it was logged."""

    rows: int
    shifted: dict[str, float]
    news: bool


class DriftMonitor:
    """A request only adds to the sample. The comparison is left to a thread that no request waits for."""

    def __init__(self, profile: Profile, encoder: Encoder) -> None:
        self._columns, self._encoder = monitored(profile), encoder
        self._baseline = Baseline(self._columns, profile.rows)
        self._features = np.empty((MOST_ROWS, len(encoder.features)), np.float32)
        self._warnings: list[tuple[RowWarning, ...]] = [()] * MOST_ROWS
        self._seen = 0
        self._lock = threading.Lock()
        self._quiet_until: dict[str, float] = {}

    def add(self, encoded: Encoded) -> None:
        """Reservoir sampling: each row since the last check is as likely to be kept as any other."""
        with self._lock:
            for row, seen in enumerate(range(self._seen, self._seen + len(encoded))):
                if (slot := seen if seen < MOST_ROWS else int(random() * (seen + 1))) < MOST_ROWS:
                    self._features[slot], self._warnings[slot] = encoded.features[row], encoded.warnings[row]
            self._seen += len(encoded)

    def check(self) -> Check | None:
        """Compare the sample and begin another. None while it has too few rows."""
        with self._lock:
            if (rows := min(self._seen, MOST_ROWS)) < FEWEST_ROWS:
                return None
            features, warnings, self._seen = self._features[:rows].copy(), self._warnings[:rows], 0
        shifted = {}
        if bins := bin_features(self._columns, self._encoder, features, warnings):
            found = self._baseline.shifts(np.column_stack(list(bins.values())), _FALSE_ALARM)
            shifted = {
                name: round(index, 2) for name, index, large in zip(bins, *found, strict=True) if large
            }
        now = time.monotonic()
        if news := any(self._quiet_until.get(name, now) <= now for name in shifted):
            self._quiet_until |= dict.fromkeys(shifted, now + _LOG_SECONDS)
        return Check(rows, shifted, news)
