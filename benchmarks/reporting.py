"""What the benchmarks share at both ends: their arguments, and the Markdown tables that they print."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import wilcoxon

from benchmarks.cache import RESULTS

PAIRED_HEADER = ["Mean difference", "Won / drawn / lost", "Wilcoxon p"]


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=description)
    parser.add_argument("data", type=_absolute, help="the data folder")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these data sets")
    parser.add_argument(
        "--results", type=_absolute, default=RESULTS / name, metavar="DIR", help="where finished work is kept"
    )
    return parser


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    print(f"### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n")


def percent(share: float) -> str:
    return f"{100 * share:.2f}"


def points(difference: float) -> str:
    return f"{100 * difference:+z.2f}"


def p_value(chance: float) -> str:
    return "< 0.001" if chance < 0.001 else f"{chance:.3f}"


def paired(ours: Sequence[float], theirs: Sequence[float]) -> list[str]:
    """Cells under PAIRED_HEADER, from one share for each data set. The test is two-sided."""
    differences = np.subtract(ours, theirs).round(10)
    changed = differences[differences != 0]
    chance = wilcoxon(changed).pvalue if len(changed) else 1.0
    return [
        points(differences.mean()),
        f"{(changed > 0).sum()} / {len(differences) - len(changed)} / {(changed < 0).sum()}",
        p_value(chance),
    ]


def _absolute(path: str) -> Path:
    return Path(path).absolute()
