import signal
import subprocess
import sys

import joblib
import psutil
import pytest

from tests.service.servers import ended, wait_until
from tests.support import credit_rows, write_csv


@pytest.mark.slow
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="with one core, training starts no workers")
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_no_worker_outlives_a_training_that_is_stopped(stop, tmp_path):
    write_csv(tmp_path / "loans.csv", credit_rows(2000))
    command = [
        sys.executable,
        "-m",
        "truthserum",
        "train",
        "loans.csv",
        "--target",
        "risk",
        "--name",
        "loans",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as training:
        assert any(line.startswith("Fitting voters") for line in training.stderr)
        workers = psutil.Process(training.pid).children(recursive=True)
        assert len(workers) >= 2
        training.send_signal(stop)
        try:
            wait_until(lambda: ended([psutil.Process(training.pid), *workers]), seconds=30)
        finally:
            for worker in workers:
                if not ended([worker]):
                    worker.kill()
        assert training.wait() != 0
        assert "Traceback" not in training.stderr.read()
    assert not list(tmp_path.glob("models/loans/*/manifest.json"))
