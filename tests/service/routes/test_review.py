import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.servers import Api, applications, in_thread, refused
from tests.support import run
from truthserum_service.access import parse_keys
from truthserum_service.audit import review

OTHER = {"good": "bad", "bad": "good"}


def ids_in(api, **parameters):
    return [one["id"] for one in api.read("/review", **parameters)["decisions"]]


def total(api, **parameters):
    return api.read("/models/credit/scorecard", **parameters)["versions"][0]["total"]


@pytest.mark.slow
def test_resolved_referrals_alone_give_no_accuracy_and_spot_checks_complete_it(referring_models, audit_url):
    with in_thread(referring_models, audit_url) as api:
        decisions = api.decide(applications(300)[0])
        truth = {one["id"]: OTHER[one["label"]] if one["referred"] else one["label"] for one in decisions}
        referred = [one["id"] for one in decisions if one["referred"]]
        queue = api.read("/review", model="credit", limit=8)
        assert queue["referred"] == len(referred)
        assert [one["referred"] for one in queue["decisions"]] == [True, True, True, False] * 2
        assert ids_in(api, limit=8) == [one["id"] for one in queue["decisions"]]

        api.report((id, truth[id]) for id in referred)
        unchecked = total(api)
        assert (unchecked["accuracy"], unchecked["shares"], unchecked["promise"]) == (None, None, "unclear")
        assert f"{300 - len(referred)} unreferred decisions" in unchecked["reason"]

        api.report((id, truth[id]) for id in ids_in(api, limit=40))
        (version,) = api.read("/models/credit/scorecard", by="purpose")["versions"]
        checked, share = version["total"], list(truth.values()).count("good") / 300
        assert checked["accuracy"] == pytest.approx(1 - len(referred) / 300)
        assert checked["shares"]["good"]["low"] < share < checked["shares"]["good"]["high"]
        assert (checked["promise"], checked["assumed_share"], version["max_error"]) == ("holding", 0, 0.1)
        for group in version["by"]["groups"]:
            assert group["error"]["value"] == pytest.approx(group["referred"]["value"])
        pairs = [(pair["group"], pair["other"]) for pair in version["differences"]]
        assert pairs == [("home", "car"), ("study", "car"), ("study", "home")]
        assert api.read("/review")["referred"] == 0
        refused(api.get("/review?model=debit"), 404, "not_found")


def test_spot_checks_stand_only_for_the_decisions_that_they_were_drawn_from(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url) as api:
        api.decide(applications(20)[0])
        api.report((one["id"], one["label"]) for one in api.read("/review", limit=18)["decisions"])
        time.sleep(0.002)
        later = {one["id"]: OTHER[one["label"]] for one in api.decide(applications(380, seed=2)[0])}
        waiting = total(api)
        assert "380 decisions made from" in waiting["reason"]
        assert total(api, until=waiting["outcomes_until"])["accuracy"] == 1
        api.report((id, later[id]) for id in ids_in(api, limit=12))
        assert total(api)["accuracy"] == pytest.approx(20 / 400)


def test_a_tool_that_answers_only_the_easy_items_gets_no_figure(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url) as api:
        api.decide(applications(200)[0])
        api.report((one["id"], one["label"]) for one in api.read("/review", limit=60)["decisions"][1::2])
        assert "skipped" in total(api)["reason"]


def test_an_item_that_was_fetched_under_no_name_is_a_spot_check_whoever_answers(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url) as api:
        api.decide()
        (id,) = ids_in(api)
        api.post("/outcomes", json={"outcomes": [{"id": id, "label": "bad", "reviewer": "Ann"}]})
        (outcome,) = api.read(f"/explain/{id}")["outcome_history"]
    assert (outcome["reviewer"], outcome["drawn"]) == ("Ann", "spot_check")


def test_the_page_opens_on_a_model_that_has_referrals_waiting(models_dir, sqlite_url, tmp_path):
    for name in ("first", "second"):
        shutil.copytree(models_dir / "credit", tmp_path / "models" / name)
    with in_thread(tmp_path / "models", sqlite_url) as api:
        api.decide(model="first")
        (referred,) = api.decide([applications(1)[0][0] | {"age": 10**9}], model="second")
        assert referred["id"] in api.get("/audit/review").text


@pytest.mark.slow
def test_reviewers_on_two_replicas_never_get_the_same_item(referring_models, audit_url, monkeypatch):
    with in_thread(referring_models, audit_url) as first, in_thread(referring_models, audit_url) as second:
        first.decide(applications(60)[0])

        def take(number):
            return ids_in((first, second)[number % 2], limit=5, reviewer=f"person {number}")

        with ThreadPoolExecutor(6) as pool:
            taken = [id for own in pool.map(take, range(6)) for id in own]
        assert len(set(taken)) == len(taken) == 30
        assert not set(taken) & set(ids_in(first, limit=60))
        monkeypatch.setattr(review, "HOLD_SECONDS", 0)
        assert len(ids_in(second, limit=60)) == 60


def test_a_long_queue_is_read_by_its_lowest_draws_alone(referring_models, audit_url, monkeypatch):
    with in_thread(referring_models, audit_url) as api:
        api.decide(applications(100)[0])
        expected = ids_in(api, limit=8)
        monkeypatch.setattr(review, "_SPARE_ROWS", 5)
        assert ids_in(api, limit=8) == expected


@pytest.mark.slow
def test_the_history_says_who_gave_each_outcome_and_an_undo_keeps_the_log_whole(referring_models, audit_url):
    secret = "review-secret-0123456789"
    with in_thread(referring_models, audit_url, api_keys=parse_keys(f"desk:predict+audit:{secret}")) as api:
        api.headers["X-API-Key"] = secret
        api.decide(applications(20)[0])
        with Api(api.url) as ann, Api(api.url) as bo:
            ann.auth, bo.auth = ("Ann", secret), ("Bo", secret)
            id = re.search(r'name="id" value="(.+?)"', ann.get("/audit/review").text)[1]
            assert id not in bo.get("/audit/review").text

            def step(person, **fields):
                return person.post("/audit/review", data={"model": "credit", "id": id, **fields}).status_code

            assert [step(ann, label="awful"), step(ann, label="good"), step(bo, action="undo")] == [
                422,
                303,
                422,
            ]
            assert [step(ann, action="undo"), step(ann, action="undo")] == [303, 303]
            undone = api.read(f"/explain/{id}")
            assert (undone["outcome"], undone["outcome_time"], total(api)["outcomes"]) == (None, None, 0)
            assert "Verified 20 decisions" in run("audit", "verify", "--audit-url", audit_url).stdout
            step(ann, label="bad")
            assert bo.post(f"/audit/{id}", data={"label": "good"}).status_code == 303
            assert bo.post(f"/audit/{id}", headers={"Origin": "http://other.example"}).status_code == 403
            refused(
                bo.post("/outcomes", json={"outcomes": [{"id": id, "label": "bad"}]}), 401, "unauthenticated"
            )
        assert api.report([(id, "good")]).json() == {"recorded": 1, "corrected": 0}
        history = api.read(f"/explain/{id}")["outcome_history"]
    assert [(one["label"], one["reviewer"], one["key_name"], one["drawn"]) for one in history] == [
        ("good", "Ann", "desk", "referred"),
        (None, "Ann", "desk", None),
        ("bad", "Ann", "desk", "referred"),
        ("good", "Bo", "desk", "referred"),
        ("good", None, "desk", None),
    ]
    run("audit", "purge", "--id", id, "--audit-url", audit_url)
    assert "Verified 19 decisions" in run("audit", "verify", "--audit-url", audit_url).stdout
