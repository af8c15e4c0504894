"""The wheel, installed with no pins, at the newest and at the lowest versions that its ranges admit."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.service.conftest import audit_url, cluster  # noqa: F401
from tests.service.servers import ROW, in_process
from tests.support import credit_rows
from tests.test_stored_bundles import STORED, assert_old_decisions

pytestmark = pytest.mark.installs

ROOT = Path(__file__).parent.parent

# This family is one of those that skl2onnx converts.
ESTIMATOR = """
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier
from truthserum_training import TruthSerumClassifier

X, y = load_iris(return_X_y=True)
model = TruthSerumClassifier([("boosting", GradientBoostingClassifier(n_estimators=5))])
assert model.fit(X, y).score(X, y) > 0.9
"""


def call(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["highest", "lowest-direct"])
def installed(request, wheel, tmp_path_factory):
    """The programs of a new environment, run from a folder with modules named like our source folders."""
    work = tmp_path_factory.mktemp(request.param)
    for name in ("training", "service"):
        (work / f"{name}.py").write_text("raise SystemExit('The wrong module was imported.')")
    uv, programs = [sys.executable, "-m", "uv"], work / "environment" / "bin"
    call(*uv, "venv", "--python", sys.executable, programs.parent)
    # Only what is named directly is taken at its lowest, so the wheel's own list is given too.
    wanted = ["--resolution", request.param, "--requirement", ROOT / "pyproject.toml", wheel]
    call(*uv, "pip", "install", "--python", programs / "python", *wanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work)
        patch.delenv("PYTHONPATH", raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield programs
    shutil.rmtree(programs.parent)


@pytest.fixture(scope="module")
def models(installed):
    """`loans`, trained there from files of several kinds, and each stored bundle under its folder's name."""
    rows = pd.DataFrame(credit_rows(120)).replace({"purpose": {"home": "rénovation"}})
    rows[:40].to_csv("loans.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    rows[40:80].to_excel("loans.xlsx", index=False)
    rows[80:].to_parquet("loans.parquet", index=False)
    files = ["loans.csv", "loans.xlsx", "loans.parquet"]
    call(installed / "truthserum", "train", *files, "--target", "risk", "--name", "loans")
    for stored in STORED:
        (model,) = filter(Path.is_dir, stored.iterdir())
        shutil.copytree(model, Path("models", stored.name))
    return Path("models").absolute()


def test_the_wheel_holds_the_three_typed_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist() if ".dist-info" not in name]
    packages = {"truthserum", "truthserum_training", "truthserum_service"}
    assert {file.parts[0] for file in files} == packages
    assert {str(file.parent) for file in files if file.name == "py.typed"} == packages


def test_it_trains_and_serves_new_and_stored_bundles(installed, models, audit_url):  # noqa: F811
    with in_process(models, audit_url, python=installed / "python") as api:
        assert api.read("/models/loans")["figures"]["rows"] == 120
        (decision,) = api.decide([ROW], model="loans", reasons=1)
        assert decision["id"] in api.get(f"/audit/{decision['id']}").raise_for_status().text
        for stored in STORED:
            assert_old_decisions(api, stored, model=stored.name)
    call(installed / "truthserum", "audit", "verify", "--audit-url", audit_url)


def test_its_estimator_exports(installed):
    call(installed / "python", "-c", ESTIMATOR)
