"""What holds of `truthserum serve` as a process: crashes, outages, rollouts and signals."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from tests.service.servers import ROW, Load, in_process, refused, samples, wait_until
from tests.support import credit_rows, fit_rows, publish, run
from truthserum_training.panel.members import Member

slow = pytest.mark.slow
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets another process's limits")


def recorded(api):
    return {record["id"] for record in api.records(all=True, limit=1000)}


def answered(status, _body):
    return status == 200


def without_store(status, body):
    return (status, body.get("code")) == (503, "store_unavailable")


@pytest.mark.slow
def test_sigterm_finishes_the_request_in_flight_and_the_log_holds_no_row_or_key(models_dir, sqlite_url):
    secret = "never-logged-0123456789"
    environment = {"TRUTHSERUM_API_KEYS": f"shop:predict+audit:{secret}", "TRUTHSERUM_ACCESS_LOG": "1"}
    with in_process(models_dir, sqlite_url, environment=environment) as api:
        api.headers["X-API-Key"] = secret
        refused(api.predict([{**ROW, "age": "never-logged"}]), 422, "invalid_input")
        api.records(ref="never-logged")
        body = json.dumps({"rows": [ROW]}).encode()
        head = f"POST /predict HTTP/1.1\r\nHost: x\r\nX-API-Key: {secret}\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as connection:
            connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            api.process.terminate()
            wait_until(lambda: not api.ready())
            connection.sendall(body)
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert api.process.wait(30) == 0

    assert "never-logged" not in "".join(api.log)
    events = [json.loads(line) for line in api.log]
    requests = [(event["status"], event["key_name"]) for event in events if event.get("route") == "/predict"]
    assert requests == [(422, "shop"), (200, "shop")]


@slow
def test_serving_imports_no_library_that_it_does_not_need(models_dir, sqlite_url):
    with in_process(models_dir, sqlite_url):
        pass
    script = f"""
import asyncio, pathlib, sys
import truthserum_service.commands.serve, truthserum_service.server
from truthserum_service.app import Settings, create_app
app = create_app(Settings(models=pathlib.Path({str(models_dir)!r}), audit_url={sqlite_url!r}))
asyncio.run(app.state.service.start())
print(*app.state.service.models.served, *sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "credit" in loaded
    assert not loaded & {"alembic", "jinja2", "onnx", "pandas", "psycopg", "pyarrow", "scipy", "sklearn"}


@slow
def test_kill_9_under_load_loses_no_acknowledged_decision(models_dir, audit_url):
    with in_process(models_dir, audit_url, "--workers", 2) as api, Load(api.url) as load:
        load.until(answered, run=100)
        os.killpg(api.process.pid, signal.SIGKILL)
        wait_until(lambda: load.dropped)
    with in_process(models_dir, audit_url) as api:
        assert load.statuses == {200}
        assert load.acknowledged <= recorded(api)


@slow
def test_replicas_that_start_together_on_an_empty_store_explain_each_others_decisions(models_dir, audit_url):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        replicas = list(pool.map(stack.enter_context, [in_process(models_dir, audit_url) for _ in range(3)]))
        ids = [replica.decide()[0]["id"] for replica in replicas]
        for replica in replicas:
            assert [replica.read(f"/explain/{id}")["id"] for id in ids] == ids
            assert recorded(replica) == set(ids)
            assert '"error"' not in "".join(replica.log)


@slow
def test_with_postgresql_stopped_requests_get_503_until_it_is_back(models_dir, cluster):
    url = cluster.new_database()
    with in_process(models_dir, url) as api, ExitStack() as stack:
        with Load(api.url) as load:
            load.until(answered)
            cluster.stop()
            try:
                load.until(without_store)
                assert "127.0.0.1" not in refused(api.get("/health/ready"), 503, "store_unavailable")["error"]
                refused(api.get("/explain"), 503, "store_unavailable")
                late = stack.enter_context(in_process(models_dir, url, ready=False))
                assert not late.ready()
            finally:
                cluster.start()
            load.until(answered)
        assert (load.statuses, load.dropped) == ({200, 503}, [])
        assert api.ready()
        assert late.ready()
        assert load.acknowledged <= recorded(late)


@slow
@linux
def test_with_the_sqlite_file_unable_to_grow_requests_get_503_until_it_can(models_dir, sqlite_url):
    with in_process(models_dir, sqlite_url) as api:
        with Load(api.url) as load:
            load.until(answered)
            limits = resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (100_000, limits[1]))
            load.until(without_store)
            assert not api.ready()
            assert api.read("/explain", all=True)["decisions"]
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, limits)
        assert api.ready()
        assert load.acknowledged | {api.decide()[0]["id"]} == recorded(api)


@slow
def test_rollout_rollback_and_a_corrupt_bundle_fail_no_request_on_any_worker(
    own_models, bold_bundle, sqlite_url
):
    def every_worker(event, version, times=1):
        def count():
            events = map(json.loads, list(api.log))
            return sum((line["event"], line.get("version")) == (event, version) for line in events)

        wait_until(lambda: count() == 2 * times)

    def serves(version, times=1):
        every_worker("model_served", version, times)
        load.until(lambda _, body: body.get("version") == version)

    with in_process(own_models, sqlite_url, "--workers", 2) as api:
        with Load(api.url) as load:
            serves(1)
            publish(bold_bundle, own_models, "credit")
            serves(2)
            run("pin", "credit:1", "--models", own_models)
            serves(1, times=2)
            run("unpin", "credit", "--models", own_models)
            serves(2, times=2)
            staged = shutil.copytree(own_models / "credit" / "2", own_models / "credit" / ".copy")
            max(staged.glob("*.onnx")).write_bytes(b"corrupt")
            staged.rename(staged.with_name("3"))
            every_worker("bundle_broken", 3)
            serves(2, times=2)
        assert (load.statuses, load.dropped) == ({200}, [])

        for _ in range(5):
            counts = [
                count for name, count in samples(api).items() if name.startswith("truthserum_decisions_total")
            ]
            assert sum(counts) == len(load.acknowledged)
        api.process.terminate()
        assert api.process.wait(30) == 0


@slow
@linux
def test_15_voters_take_no_more_threads_than_3(sqlite_url, tmp_path):
    few = {"tree": DecisionTreeClassifier(), "bayes": GaussianNB(), "logistic": LogisticRegression()}
    threads = {}
    for panel in ("mts", [Member(name, estimator) for name, estimator in few.items()]):
        bundle = fit_rows(credit_rows(150), target="risk", panel=panel)
        root = tmp_path / str(voters := len(bundle.manifest.voters))
        publish(bundle, root, "credit")
        with in_process(root, sqlite_url) as api:
            api.decide([ROW] * 100)
            threads[voters] = len(list(Path(f"/proc/{api.process.pid}/task").iterdir()))
    assert threads[15] == threads[3]


@slow
@linux
def test_a_model_that_is_private_to_another_user_shows_as_broken(models_dir, sqlite_url, tmp_path):
    models = shutil.copytree(models_dir, tmp_path / "models")
    shutil.copytree(models / "credit", models / "private").chmod(0)
    as_any_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    with in_process(models, sqlite_url, under=as_any_user) as api:
        (broken,) = api.read("/models")["broken"]
    assert (broken["name"], "Permission denied" in broken["error"]) == ("private", True)
