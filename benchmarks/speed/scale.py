"""`truthserum train` on large tables: time, memory, bundle size and accuracy, and their growth."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.cache import cached, cpu_seconds
from benchmarks.data import TARGET, Table, folds, load, sample
from benchmarks.ours import accuracy_of
from benchmarks.reporting import parser_for, percent, points, print_table
from truthserum.inference.model import Model

SETS = ["adult", "fars", "skin"]
TEST_ONE_IN = 10


def train(table: Table, test: Table) -> dict[str, float]:
    """Through the command, on every core."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.frame.to_csv(folder / "rows.csv", index=False)
        command = [sys.executable, "-m", "truthserum", "train", folder / "rows.csv", "--target", TARGET]
        command += ["--name", "large", "--models", folder]
        command += [f"--type={column}=category" for column in table.categorical]
        cost = _cost_of(command)
        bundle = folder / "large" / "1"
        size = sum(file.stat().st_size for file in bundle.iterdir())
        return {"rows": len(table), **cost, "bundle": size, "accuracy": accuracy_of(Model.load(bundle), test)}


def _cost_of(command: list[str | Path]) -> dict[str, float]:
    """Memory is the peak, over samples, of the proportional set sizes of the process and its workers."""
    started, cpu_started, peak = time.monotonic(), cpu_seconds(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"seconds": time.monotonic() - started, "cpu_seconds": cpu_seconds() - cpu_started, "memory": peak}


def booster_alone(table: Table, test: Table) -> dict[str, float]:
    """With scikit-learn's defaults, and categories as categories."""
    training, asked = (
        rows.frame.drop(columns=TARGET).astype(dict.fromkeys(table.categorical, "category"))
        for rows in (table, test)
    )
    booster = HistGradientBoostingClassifier(random_state=0).fit(training, table.labels)
    return {"accuracy": booster.score(asked, test.labels)}


def main() -> None:
    arguments = parser_for("speed.scale", __doc__).parse_args()
    rows = []
    for name in arguments.sets or SETS:
        split = next(folds(load(arguments.data, f"uci/{name}"), TEST_ONE_IN))
        whole, tenth, booster = (
            cached(arguments.results / f"{name}.{part}.json", partial(method, table, split.test))
            for part, method, table in [
                ("whole", train, split.train),
                ("tenth", train, sample(split.train, len(split.train) // 10)),
                ("booster", booster_alone, split.train),
            ]
        )
        rows.append(
            [
                name,
                f"{whole['rows']:,}",
                f"{whole['seconds']:.0f}",
                *(f"{whole[key] / 1e6:,.0f}" for key in ("memory", "bundle")),
                *(f"{whole[key] / tenth[key]:.1f}x" for key in ("seconds", "memory")),
                percent(whole["accuracy"]),
                points(whole["accuracy"] - booster["accuracy"]),
            ]
        )
    header = ["Set", "Rows", "Seconds", "Memory, MB", "Bundle, MB", "Time against a tenth of the rows"]
    header += ["Memory against a tenth", "Accuracy", "Against the booster alone"]
    print_table("Training at size", header, rows)


if __name__ == "__main__":
    main()
