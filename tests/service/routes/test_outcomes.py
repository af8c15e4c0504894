import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from tests.service.servers import applications, in_thread, refused
from truthserum.encoding.profile import Spread
from truthserum.inference.model import Model
from truthserum.rules import POLICIES
from truthserum_service.audit.ids import day_of, first_id_at
from truthserum_service.audit.scoring.drift import Baseline, BinnedRecords
from truthserum_service.audit.sources import Training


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
    pairs = [(decision["label"], truth) for decision, truth in known]
    assert total["classes"]["bad"] == {
        "outcomes": truths[:200].count("bad"),
        "precision": np.mean([truth == "bad" for label, truth in pairs if label == "bad"]),
        "recall": np.mean([label == "bad" for label, truth in pairs if truth == "bad"]),
    }
    assert total["score"] == pytest.approx(total["accuracy"])
    assert total["constant_score"] == pytest.approx(truths[:200].count(total["constant_label"]) / 200)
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
            store.execute("UPDATE decisions SET id = ? || substr(id, 14), day = ?", [start, day_of(start)])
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
        assert (then["drift"]["shifted_inputs"], now["drift"]["shifted_inputs"]) == ([], ["age"])
        assert [one["decisions"] for one in periods(since="2024-02-28T23:59", until="2024-02-29T00:01")] == [
            300
        ]
        assert [one["since"][:4] for one in periods(since="2024-02-29T00:01")] == [now["since"][:4]]
        (month,) = periods(period="month", since="2024-02-10", until="2025-01-01")
        assert (month["since"][:10], month["until"][:10]) == ("2024-02-10", "2024-03-01")
        refused(api.get("/models/debit/scorecard"), 404, "not_found")


def test_the_stability_index_by_hand():
    shares = [[0.5, 0.5], [0.5, 0.5], [1.0, 0.0, 0.0]]
    baseline = Baseline([Spread(bins=list("abc"[: len(own)]), edges=[], shares=own) for own in shares], 1000)
    bins = np.column_stack([np.repeat([0, 1], counts) for counts in ([49, 49], [74, 24], [0, 98])])
    (same, moved, unseen), shifted = baseline.shifts(bins, 0.01)
    assert same == 0
    assert moved == pytest.approx(0.25 * np.log(1.5 / 0.5))
    assert np.isfinite(unseen)
    assert shifted == [False, True, True]


def test_an_outcome_goes_to_every_decision_with_its_ref_and_a_correction_keeps_the_history(server):
    ids = [
        one["id"] for one in server.decide(applications(3)[0], version=1, refs=["twice", "twice", "other"])
    ]

    def report(**outcome):
        return server.post("/outcomes", json={"outcomes": [outcome]})

    for label, corrected in [("bad", 0), ("bad", 0), ("good", 2)]:
        assert report(model="credit", ref="twice", label=label).json() == {
            "recorded": 2,
            "corrected": corrected,
        }
    histories = [server.read(f"/explain/{id}")["outcome_history"] for id in ids]
    assert [[one["label"] for one in history] for history in histories] == [["bad", "good"]] * 2 + [[]]
    refused(report(model="debit", ref="twice", label="bad"), 404, "not_found")
    refused(report(ref="twice", label="bad"), 422, "invalid_input")
    refused(report(id=ids[0], model="credit", ref="twice", label="bad"), 422, "invalid_input")


@pytest.mark.slow
def test_a_few_unshifted_rows_raise_no_alarm(credit_bundle):
    training = Training.of(credit_bundle.manifest)
    model, random = Model(credit_bundle), np.random.default_rng(0)
    rows, _ = applications(2000)
    records = [
        SimpleNamespace(id=str(number), input=orjson.dumps(row), decision=orjson.dumps(decision))
        for number, (row, decision) in enumerate(
            zip(rows, model.answer(model.encoder.encode_rows(rows))[0], strict=True)
        )
    ]
    binned = BinnedRecords(training, [records])
    drifts = [binned.drift(map(str, random.choice(2000, 40, replace=False))) for _ in range(100)]
    assert sum(max(drift.inputs.values()) > 0.25 for drift in drifts) > 10
    assert sum(bool(drift.shifted_inputs) or drift.disagreement_shifted for drift in drifts) <= 1


@pytest.mark.slow
def test_groups_are_compared_by_a_key_that_the_model_does_not_use(models_dir, audit_url):
    rows, truths = applications(200)
    sexes = ["f" if row["age"] % 2 else "m" for row in rows]
    with in_thread(models_dir, audit_url) as api:
        decisions = api.decide([row | {"Sex": sex} for row, sex in zip(rows, sexes, strict=True)])
        api.report(zip((one["id"] for one in decisions), truths, strict=True))

        def groups(by):
            return api.read("/models/credit/scorecard", by=by)["versions"][0]["by"]["groups"]

        wrong = np.array([one["label"] for one in decisions]) != truths
        assert [(group["name"], group["rows"], group["error"]["value"]) for group in groups("sex")] == [
            (sex, sexes.count(sex), pytest.approx(wrong[np.array(sexes) == sex].mean())) for sex in "fm"
        ]
        assert {group["kind"] for group in groups("age")} == {"band"}
        refused(api.get("/models/credit/scorecard?by=height"), 422, "invalid_input")
