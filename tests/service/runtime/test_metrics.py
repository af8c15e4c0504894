from collections import Counter
from uuid import uuid4

import pytest

from tests.service.servers import ROW, applications, events, in_process, in_thread, samples, wait_until
from tests.support import publish
from truthserum_service.runtime import metrics

SHIFTS = 'truthserum_drift_shifts_total{column="savings",model="credit"}'
EXTREME = 'truthserum_row_warnings_total{code="extreme",column="savings",model="credit"}'
REFERRALS = 'truthserum_referrals_total{model="credit"}'


def test_ids_and_unknown_names_add_no_series(api):
    def wander(times):
        for _ in range(times):
            for path in ("/explain/{}", "/audit/{}", "/models/{}", "/v2/models/{}/ready", "/{}"):
                api.get(path.format(uuid4()))
            api.predict(model=str(uuid4()))
        samples(api)
        return samples(api).keys()

    assert wander(1) == wander(17)


def test_decisions_and_overturns_are_counted_once(api):
    before = samples(api)
    for _ in range(2):
        decisions = api.decide(applications(200)[0], headers={"Idempotency-Key": "counted"})
    after = samples(api)

    def rise(name):
        return after[name] - before.get(name, 0)

    assert rise('truthserum_decisions_total{model="credit",version="1"}') == 200
    overturned = sum("verdict" in decision["overturned_by"] for decision in decisions)
    assert rise('truthserum_overturns_total{by="verdict",model="credit",version="1"}') == overturned > 0


def test_labels_referrals_and_warnings_start_at_zero_and_leave_trials_out(
    own_models, credit_bundle, sqlite_url
):
    publish(credit_bundle, own_models, "credit", stage=True)
    rows = [*applications(40)[0], ROW | {"savings": 1e9}, ROW | {"purpose": "yacht"}]
    with in_thread(own_models, sqlite_url) as api:
        before = samples(api)
        decisions = api.decide(rows)
        api.decide(rows, version=2)
        after = samples(api)
    expected = Counter({REFERRALS: sum(one["referred"] for one in decisions)})
    for one in decisions:
        expected[f'truthserum_labels_total{{label="{one["label"]}",model="credit"}}'] += 1
        for warning in one["warnings"]:
            names = f'code="{warning["code"]}",column="{warning["column"]}",model="credit"'
            expected[f"truthserum_row_warnings_total{{{names}}}"] += 1
    assert expected[EXTREME] == 1 <= expected[REFERRALS]
    assert {name: after[name] for name in expected} == expected
    assert not any(before[name] for name in [*expected, SHIFTS, 'truthserum_errors_total{code="overloaded"}'])


def test_the_further_columns_of_a_wide_table_share_their_series(models_dir, sqlite_url, monkeypatch):
    monkeypatch.setattr(metrics, "NAMED_COLUMNS", 1)
    with in_thread(models_dir, sqlite_url) as api:
        api.decide([ROW | {"purpose": None, "savings": None}])
        found = samples(api)
    assert found['truthserum_row_warnings_total{code="missing",column="",model="credit"}'] == 2
    assert not any("savings" in name for name in found)


@pytest.mark.slow
def test_a_change_of_unit_leaves_a_trace_in_the_log_and_in_every_workers_metrics(models_dir, sqlite_url):
    rows = [row | {"savings": 100_000 * (row["savings"] or 1000)} for row in applications(500)[0]]
    with in_process(models_dir, sqlite_url, "--workers", 2) as api:
        for _ in range(4):
            api.decide(rows, headers={"Connection": "close"})
        line = wait_until(lambda: events(api, "inputs_shifted"))[0]
        assert (line["level"], line["model"], list(line["columns"])) == ("warning", "credit", ["savings"])
        for found in [samples(api) for _ in range(6)]:
            assert found[SHIFTS] >= 1
            assert found[EXTREME] == found[REFERRALS] == 2000
