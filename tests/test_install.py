"""The wheel, used from a folder whose own modules have the names of our source folders."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.service.servers import ROW, in_process
from tests.support import credit_rows, write_csv

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_wheel_trains_and_serves_outside_the_checkout(tmp_path, monkeypatch):
    site, work = tmp_path / "site", tmp_path / "work"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    packages = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"truthserum", "truthserum_training", "truthserum_service"}
    assert all((site / package / "py.typed").exists() for package in packages)

    work.mkdir()
    for name in ("training", "service"):
        (work / f"{name}.py").write_text("raise SystemExit('The wrong module was imported.')")
    monkeypatch.chdir(work)
    # This comes before the editable install on the path.
    monkeypatch.setenv("PYTHONPATH", str(site))
    where = subprocess.check_output(
        [sys.executable, "-c", "import truthserum_service as s; print(s.__file__)"]
    )
    assert os.fsdecode(where).startswith(str(site))

    write_csv(work / "loans.csv", credit_rows(80))
    train = ["train", "loans.csv", "--target", "risk", "--name", "loans", "--panel", "ucm"]
    subprocess.run([sys.executable, "-m", "truthserum", *train], check=True)
    with in_process("models", "sqlite:///audit.db") as api:
        (decision,) = api.decide([ROW])
        assert decision["id"] in api.get(f"/audit/{decision['id']}").raise_for_status().text
