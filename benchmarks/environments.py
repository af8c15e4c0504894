"""A virtual environment for each peer, made on first use from `peers/requirements/NAME.txt`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.cache import RESULTS

ROOT = Path(__file__).parent.parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
"""Idle threads spin, and would count as CPU time."""

_REQUIREMENTS = Path(__file__).parent / "peers" / "requirements"


def add_environments_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--environments",
        type=Path,
        default=RESULTS / "environments",
        metavar="DIR",
        help="where the peers' environments are kept",
    )


def peer_python(name: str, environments: Path) -> Path:
    """The interpreter of `environments/name`, which is made, or brought up to its requirement list."""
    folder, requirements = environments.absolute() / name, _REQUIREMENTS / f"{name}.txt"
    python, installed = folder / "bin" / "python", folder / "installed-requirements.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {name} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "-r", requirements], check=True, stdout=sys.stderr
        )
        installed.write_text(requirements.read_text())
    return python


def run_peer(name: str, environments: Path, *arguments: str | Path) -> None:
    """Run `benchmarks/peers/NAME.py` to its end, in its own environment and on one thread."""
    command = [peer_python(name, environments), "-m", f"benchmarks.peers.{name}", *arguments]
    subprocess.run(command, cwd=ROOT, env=os.environ | ONE_THREAD, check=True, stdout=sys.stderr)
