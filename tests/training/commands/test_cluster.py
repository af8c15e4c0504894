import subprocess
import sys

import pytest
from distributed import Client

from tests.dask_cluster import two_workers
from tests.support import credit_rows, run, write_csv
from truthserum.bundles.files import read_bundle


def train_arguments(folder):
    data = write_csv(folder / "loans.csv", credit_rows(400))
    return [
        "train",
        data,
        "--target",
        "risk",
        "--name",
        "loans",
        "--models",
        folder / "models",
        "--panel",
        "ucm",
    ]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_fits_the_same_model_as_one_machine(tmp_path):
    arguments = train_arguments(tmp_path)
    with two_workers(tmp_path) as cluster:
        command = [sys.executable, "-m", "truthserum", *arguments, "--cluster", cluster.address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as training:
            assert any(line.startswith("Fitting voters: 9 of") for line in training.stderr)
            cluster.workers[0].kill()
            rest = training.stderr.read()
        assert training.returncode == 0, rest
        with Client(cluster.address, set_as_default=False) as client:
            assert list(client.run(lambda: "sklearn.svm" in __import__("sys").modules).values()) == [True]
    run(*arguments)
    there, here = (read_bundle(tmp_path / "models" / "loans" / version) for version in "12")
    assert there.files == here.files
    assert there.manifest.verdict == here.manifest.verdict


def test_an_address_that_is_none_is_named(tmp_path):
    refusal = run(*train_arguments(tmp_path), "--cluster", "nonsense://127.0.0.1:1", succeeds=False).stderr
    assert "No Dask scheduler answers at nonsense://127.0.0.1:1" in refusal
