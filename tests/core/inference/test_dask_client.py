import signal
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client

from tests.dask_cluster import two_workers
from tests.service.servers import wait_until
from tests.support import credit_rows, run
from truthserum.inference import dask_client


@pytest.mark.slow
@pytest.mark.parametrize("command", ["predict", "train"])
def test_a_cluster_that_loses_every_worker_or_has_none_is_named(command, models_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_client, "_REPLACEMENT_SECONDS", 1)
    pq.write_table(pa.Table.from_pylist(credit_rows(100)), data := tmp_path / "loans.parquet")
    flags = {
        "predict": ["--model", "credit", "--models", models_dir],
        "train": ["--target", "risk", "--name", "loans", "--models", tmp_path / "models"],
    }[command]

    with two_workers(tmp_path) as cluster, Client(cluster.address, set_as_default=False) as client:

        def kill_once_they_have_work():
            wait_until(lambda: any(client.processing().values()))
            for worker in cluster.workers:
                worker.kill()

        for worker in cluster.workers:
            worker.send_signal(signal.SIGSTOP)
        killer = threading.Thread(target=kill_once_they_have_work)
        killer.start()
        refusal = run(command, data, *flags, "--cluster", cluster.address, succeeds=False).stderr
        killer.join()
        assert f"{cluster.address} has had no worker" in refusal

        monkeypatch.setattr(dask_client, "_PATIENCE_SECONDS", 3)
        assert (
            "has no worker" in run(command, data, *flags, "--cluster", cluster.address, succeeds=False).stderr
        )
