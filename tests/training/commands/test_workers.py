import os
import signal
import subprocess
import sys
from functools import partial

import joblib
import psutil
import pytest

from tests.service.servers import ended, wait_until
from tests.support import credit_rows, write_csv


@pytest.mark.slow
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="with one core, training starts no workers")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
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
    # A shell starts its background jobs with Ctrl-C ignored.
    as_in_a_terminal = {
        "process_group": 0,
        "preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **as_in_a_terminal
    ) as training:
        assert any(line.startswith("Fitting voters") for line in training.stderr)
        workers = psutil.Process(training.pid).children(recursive=True)
        assert len(workers) >= 2
        (os.killpg if stop == signal.SIGINT else os.kill)(training.pid, stop)
        try:
            wait_until(lambda: ended([psutil.Process(training.pid), *workers]), seconds=30)
        finally:
            for worker in workers:
                if not ended([worker]):
                    worker.kill()
        assert training.wait() != 0
        assert "Traceback" not in training.stderr.read()
    assert not list(tmp_path.glob("models/loans/*/manifest.json"))


@pytest.mark.slow
def test_ctrl_c_does_not_reach_a_worker_even_while_it_starts():
    script = """
import joblib, psutil, signal, time
from truthserum_training.commands.workers import local_workers

signal.signal(signal.SIGINT, signal.default_int_handler)
with local_workers():
    results = joblib.Parallel(2, return_as="generator")(joblib.delayed(abs)(-n) for n in range(4))
    for _ in range(20):
        for child in psutil.Process().children():
            child.send_signal(signal.SIGINT)
        time.sleep(0.02)
    print(sum(results))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("6\n", "")
