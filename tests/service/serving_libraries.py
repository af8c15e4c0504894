"""An environment with the serving image's libraries alone, linked from this one."""

import re
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def _needed(lines, extras=("",)):
    for wanted in map(Requirement, lines):
        if wanted.marker is None or any(wanted.marker.evaluate({"extra": extra}) for extra in extras):
            yield (found := distribution(wanted.name))
            yield from _needed(found.requires or (), ("", *wanted.extras))


def serving_environment(folder):
    """Its interpreter."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    lines = [line for line in (ROOT / "requirements-serving.txt").read_text().splitlines() if line[0] != "#"]
    installed = {found.name: found for found in [*_needed(lines), distribution("truthserum")]}
    removed = re.search(r"uninstall --yes (.*)", (ROOT / "Dockerfile").read_text())[1].split()
    for found in (found for name, found in installed.items() if name not in removed):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
    return folder / "bin" / "python"
