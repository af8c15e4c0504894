import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.servers import ROW, applications, in_thread, refused, wait_until
from truthserum_service.errors import OverloadError
from truthserum_service.runtime import reasons


def test_served_reasons_are_recorded_and_are_the_strongest_of_those_that_add_up(api):
    rows, _ = applications(3)
    assert api.decide(rows)[0]["reasons"] is None
    for row, decision in zip(rows, api.decide(rows, reasons=2), strict=True):
        whole = api.read(f"/explain/{decision['id']}/reasons")
        assert (
            api.read(f"/explain/{decision['id']}")["reasons"] == decision["reasons"] == whole["reasons"][:2]
        )
        assert {one["column"]: one["value"] for one in whole["reasons"]} == row
        parts = [one["contribution"] for one in whole["reasons"]]
        assert parts == sorted(parts, reverse=True)
        assert sum(parts) == pytest.approx(whole["log_odds"] - whole["baseline"])


def test_reasons_are_rationed_and_hold_up_no_other_request(api, monkeypatch):
    refused(api.predict([ROW] * (reasons.MAX_ROWS + 1), reasons=1), 413, "too_large")
    refused(api.predict(reasons=-1), 422, "invalid_input")
    started, release, work = threading.Event(), threading.Event(), reasons.reasons_of

    def held(model, rows):
        started.set()
        release.wait(30)
        return work(model, rows)

    monkeypatch.setattr(reasons, "reasons_of", held)
    monkeypatch.setattr(reasons, "MAX_WAITING_ROWS", 2)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.decide, [ROW] * 2, reasons=1)
        assert started.wait(30)
        assert [len(api.decide([ROW] * rows)) for rows in (1, 200)] == [1, 200]
        refused(api.predict(reasons=1), 503, "overloaded")
        release.set()
        assert len(waiting.result()) == 2


def test_a_key_that_fills_its_quota_takes_turns_with_the_others():
    quota, order = reasons.Quota(), []

    async def ask(key_name, thread):
        async with quota.taken(key_name, reasons.MAX_ROWS), thread:
            order.append(key_name)
            await asyncio.sleep(0)

    async def ask_all():
        thread = asyncio.Lock()
        return await asyncio.gather(*(ask(name, thread) for name in "aaaab"), return_exceptions=True)

    assert [isinstance(one, OverloadError) for one in asyncio.run(ask_all())] == [False] * 3 + [True, False]
    assert order == list("abaa")


@pytest.mark.slow
def test_reasons_need_the_very_bundle_that_decided(two_versions, sqlite_url, tmp_path):
    models = shutil.copytree(two_versions, tmp_path / "models")
    with in_thread(models, sqlite_url) as api:
        path = f"/explain/{api.decide(version=1)[0]['id']}/reasons"
        assert len(api.read(path)["reasons"]) == 3
        shutil.rmtree(models / "credit" / "1")
        wait_until(lambda: api.get(path).status_code == 404)
        shutil.copytree(models / "credit" / "2", models / "credit" / "1")
        assert "no longer in the repository" in refused(api.get(path), 404, "not_found")["error"]
