import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest

from tests.service.servers import applications, in_thread, refused
from truthserum.rules import POLICIES
from truthserum_service.audit.drift import stability_index
from truthserum_service.audit.ids import first_id_at


@pytest.fixture(scope="module")
def server(two_versions, module_audit_url):
    with in_thread(two_versions, module_audit_url) as api:
        yield api


def test_the_scorecard_counts_what_the_outcomes_say(server, bold_bundle):
    rows, truths = applications(300)
    decisions = server.decide(rows, version=2)
    known = list(zip(decisions[:200], truths, strict=False))
    server.report((decision["id"], "good") for decision, _ in known).raise_for_status()

    corrected = server.report((decision["id"], truth) for decision, truth in known).json()

    assert corrected == {"recorded": 200, "corrected": truths[:200].count("bad")}
    (version,) = server.read("/models/credit/scorecard", version=2)["versions"]
    total = version["total"]
    assert (total["decisions"], total["outcomes"], total["outcome_share"]) == (300, 200, 2 / 3)
    assert total["accuracy"] == np.mean([decision["label"] == truth for decision, truth in known])
    for rule in POLICIES:
        right = np.array([[one[by]["label"] == truth for by in (rule, "majority")] for one, truth in known])
        assert total["rules"][rule] == {
            "accuracy": right[:, 0].mean(),
            "overturned": sum(rule in decision["overturned_by"] for decision in decisions),
            "fixed": (right[:, 0] > right[:, 1]).sum(),
            "broken": (right[:, 0] < right[:, 1]).sum(),
        }
        assert version["held_out_accuracy"][rule] == bold_bundle.manifest.figures.rules[rule].accuracy.value
    assert total["rules"]["surprisingly_popular"]["broken"] > 0
    assert max(total["drift"]["inputs"].values()) < 0.25
    (today, *_) = server.read("/models/credit/scorecard", version=2, period="day")["versions"][0]["periods"]
    assert today["since"][:10] == server.read(f"/explain/{decisions[-1]['id']}")["time"][:10]


def test_an_outcome_may_be_spelt_otherwise_and_the_last_one_counts(server):
    id = server.decide(version=1)[0]["id"]
    assert server.report([(id, "good"), (id.upper(), " BAD ")]).json() == {"recorded": 1, "corrected": 0}
    record = server.read(f"/explain/{id}")
    assert record["outcome"] == "bad"
    waited = datetime.fromisoformat(record["outcome_time"]) - datetime.fromisoformat(record["time"])
    assert timedelta(0) <= waited < timedelta(minutes=1)


def test_one_bad_outcome_is_named_and_none_is_recorded(server):
    id = server.decide(version=1)[0]["id"]
    for second, status, code, column in [
        ((id, "awful"), 422, "invalid_input", "label"),
        ((id, None), 422, "invalid_input", "label"),
        (("019b76da-a800-7c31-9a4e-5d2f0c8b7e11", "bad"), 404, "not_found", "id"),
        (("\0", "bad"), 404, "not_found", "id"),
    ]:
        detail = refused(server.report([(id, "bad"), second]), status, code)["details"][0]
        assert (detail["row"], detail["column"]) == (1, column)
    assert server.read(f"/explain/{id}")["outcome"] is None


def test_drift_shows_in_the_column_and_the_period_that_moved(models_dir, sqlite_url):
    rows, _ = applications(600)
    with in_thread(models_dir, sqlite_url) as api:
        api.decide(rows[:300])
        with closing(sqlite3.connect(api.service.database.path)) as store, store:
            start = first_id_at(datetime(2024, 2, 29))[:13]
            store.execute(
                "UPDATE decisions SET id = ? || substr(id, 14), time = '2024-02-29 00:00:00'", [start]
            )
        api.decide([{**row, "age": 20} for row in rows[300:]])

        def periods(**parameters):
            return api.read("/models/credit/scorecard", **parameters)["versions"][0]["periods"]

        now, then = periods()
        assert (then["since"][:10], then["until"][:10], then["decisions"]) == (
            "2024-02-26",
            "2024-03-04",
            300,
        )
        assert then["accuracy"] is None
        assert then["drift"]["inputs"]["age"] < 0.25 < now["drift"]["inputs"]["age"]
        assert now["drift"]["inputs"]["purpose"] < 0.25
        (month,) = periods(period="month", since="2024-02-10", until="2025-01-01")
        assert (month["since"][:10], month["until"][:10]) == ("2024-02-10", "2024-03-01")
        refused(api.get("/models/debit/scorecard"), 404, "not_found")


def test_the_stability_index_by_hand():
    assert stability_index(np.array([50, 50]), [0.5, 0.5]) == 0
    assert stability_index(np.array([74, 24]), [0.5, 0.5]) == pytest.approx(0.25 * np.log(1.5 / 0.5))
    assert np.isfinite(stability_index(np.array([0, 9]), [1.0, 0.0]))
