"""The memory that `truthserum predict` takes as its input grows. The rows of `magic` are repeated."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.data import load, sample
from benchmarks.ours import training_set
from benchmarks.reporting import print_table
from truthserum.bundles.repository import Repository
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

_TRAINING_ROWS = 500


def peak_megabytes(data: Path, models: Path) -> float:
    """Sampled, since a child's own high-water mark starts from its parent's."""
    command = ["predict", data, "--model", "magic", "--models", models, "--output", data.with_stem("out")]
    peak = 0
    with psutil.Popen([sys.executable, "-m", "truthserum", *command]) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.streaming", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[100_000, 1_000_000], help="the lengths to try"
    )
    arguments = parser.parse_args()
    table = load(arguments.data, "uci/magic")
    bundle = fit(training_set(sample(table, _TRAINING_ROWS)), Options(panel="ucm")).bundle
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch) / "models"
        Repository(models).publish("magic", bundle)
        for kind in ("csv", "parquet"):
            data, peaks = Path(scratch) / f"rows.{kind}", []
            for rows in arguments.rows:
                frame = table.take(np.arange(rows) % len(table)).frame
                getattr(frame, f"to_{kind}")(data, index=False)
                peaks.append(peak_megabytes(data, models))
                results.append([kind, f"{rows:,}", f"{peaks[-1]:.0f}", f"{peaks[-1] / peaks[0]:.2f}"])
    print_table("Streaming", ["In and out", "Rows", "Peak memory, MB", "Ratio to the shortest"], results)


if __name__ == "__main__":
    main()
