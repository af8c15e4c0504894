import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.service.servers import ROW, in_thread, refused

KEY = {"Idempotency-Key": "order-17"}


@pytest.mark.parametrize(("rows", "headers"), [(3, None), (100, None), (100, KEY)])
def test_no_record_no_answer(models_dir, sqlite_url, rows, headers):
    with (
        in_thread(models_dir, sqlite_url) as api,
        closing(sqlite3.connect(api.service.database.path)) as other,
    ):
        first = api.decide()
        other.execute(
            "CREATE TRIGGER full BEFORE INSERT ON decisions WHEN new.ref = 'last' "
            "BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        failed = api.predict([ROW] * rows, refs=[None] * (rows - 1) + ["last"], headers=headers)
        refused(failed, 503, "store_unavailable")
        assert [record["id"] for record in api.records(all=True)] == [first[0]["id"]]
        assert api.predict(headers=headers).status_code == 200


@pytest.mark.slow
def test_a_repeated_key_gets_the_first_reply_from_any_server(two_versions, own_models, audit_url):
    with in_thread(two_versions, audit_url) as api, in_thread(own_models, audit_url) as other:
        first = api.predict([ROW] * 2, version=2, headers=KEY)
        # The other server has no version 2, and gets the keys in another order.
        again = other.predict([dict(reversed(ROW.items()))] * 2, version=2, headers=KEY)

        assert again.content == first.content
        assert again.headers["idempotent-replayed"] == "true"
        assert "idempotent-replayed" not in first.headers
        refused(api.predict([{**ROW, "age": 42}], headers=KEY), 422, "idempotency_key_reused")
        assert len(api.records(all=True)) == 2

        def race(attempt):
            return (api, other)[attempt % 2].predict(headers={"Idempotency-Key": f"race-{attempt // 8}"})

        with ThreadPoolExecutor(8) as pool:
            replies = [reply.raise_for_status().content for reply in pool.map(race, range(40))]
        assert len(set(replies)) == 5
        assert len(api.records(all=True)) == 7


def test_a_refused_request_does_not_use_up_its_key(api):
    key = {"Idempotency-Key": "refused-first"}
    refused(api.predict([{**ROW, "age": "old"}], headers=key), 422, "invalid_input")
    assert api.predict(headers=key).status_code == 200
    refused(api.predict(headers={"Idempotency-Key": "k" * 256}), 422, "invalid_input")
