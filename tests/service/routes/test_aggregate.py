import pandas as pd
import pytest

import truthserum
from tests.juries import SPLIT, judged, train, with_a_bloc
from tests.service.servers import in_thread, refused
from truthserum.aggregation import requests

VOTES = [
    {"voter": "a", "vote": "yes", "agreement": 0.9},
    {"voter": "b", "vote": "Yes ", "agreement": 0.8},
    {"voter": "c", "vote": "no", "expected": {"yes": 0.7}},
    {"voter": "d", "vote": None},
]
ALONE = {"ref": "q2", "votes": [{"voter": "<b>z</b>", "vote": "no", "agreement": 0.5}]}


def aggregate(api, items, labels=("yes", "no"), headers=None):
    return api.post("/aggregate", json={"labels": labels, "items": items}, headers=headers)


def test_a_server_with_no_model_decides_records_and_explains(tmp_path, audit_url):
    with in_thread(tmp_path, audit_url) as api:
        reply = aggregate(api, [{"ref": "q1", "votes": VOTES}, ALONE]).raise_for_status().json()
        first, second = reply["decisions"]
        assert (reply["model"], reply["version"], second["ref"], second["label"]) == (None, None, "q2", "no")
        assert first == {
            "id": first["id"],
            "ref": "q1",
            "label": "no",
            "confidence": None,
            "decided_by": "surprisingly_popular",
            "overturned": True,
            "overturned_by": ["surprisingly_popular"],
            "verdict": None,
            "majority": {"label": "yes", "tie": False},
            "surprisingly_popular": {
                "label": "no",
                "proposed": "no",
                "prior": pytest.approx({"yes": 0.8, "no": 0.2}),
                "posterior": pytest.approx({"yes": 2 / 3, "no": 1 / 3}),
            },
            "dmts": None,
            "ucm": None,
            "warnings": [],
            "referred": False,
            "reasons": None,
            "support": pytest.approx(1 / 3),
            "asked": None,
            "cost": None,
        }

        assert api.report([(first["id"], "NO")]).status_code == 200
        (record,) = api.records()
        assert first.items() <= record.items()
        assert (record["kind"], record["outcome"]) == ("aggregate", "no")
        assert record["input"] == {"labels": ["yes", "no"], "votes": VOTES}
        assert record["votes"] == {"a": "yes", "b": "yes", "c": "no", "d": None}
        assert record["beliefs"] == {"a": 0.9, "b": 0.8, "c": 0.3, "d": None}
        assert "got 33% of the votes where the voters expected 20%" in record["summary"]

        assert first["id"] in api.get("/audit").text
        assert "Unguarded" in api.get(f"/audit/{first['id']}").text
        page = api.get(f"/audit/{second['id']}").text
        assert ("&lt;b&gt;z" in page, "<b>z" in page) == (True, False)


def test_numbers_are_labels_and_agreement_is_spread(api):
    votes = [{"voter": "a", "vote": 1.0, "agreement": 0.8}, {"voter": "b", "vote": "2", "agreement": 0.4}]
    (decision,) = aggregate(api, [{"votes": votes}], [1, 2, 3]).json()["decisions"]
    assert decision["surprisingly_popular"]["prior"] == pytest.approx({"1": 0.55, "2": 0.25, "3": 0.2})
    assert (decision["majority"], decision["label"]) == ({"label": "1", "tie": True}, "2")


def test_plain_votes_are_read_and_decided_as_a_file_of_them_is(api):
    _, matrix = with_a_bloc(60, 3)
    cells = [[f"Answer: ({'ABC'[vote]})" for vote in row] for row in matrix]
    cells[0][0], cells[1] = "A or B", [None] * 9
    items = [{"votes": [{"voter": f"m{at}", "vote": vote} for at, vote in enumerate(row)]} for row in cells]
    items[2]["votes"].append(items[2]["votes"][0])
    decisions = aggregate(api, items, list("ABC")).raise_for_status().json()["decisions"]
    table = truthserum.aggregate(pd.DataFrame(cells).add_prefix("m"), votes="m*")
    assert [decision["label"] for decision in decisions[2:]] == table["label"].tolist()[2:]
    assert [one["support"] for one in decisions[2:]] == pytest.approx(table["support"].tolist()[2:], abs=1e-6)
    assert {(one["confidence"], one["surprisingly_popular"]) for one in decisions} == {(None, None)}
    assert [(warning["column"], warning["code"]) for warning in decisions[0]["warnings"]] == [
        ("m0", "unseen")
    ]
    assert [decision["referred"] for decision in decisions[:3]] == [False, True, False]
    assert api.read(f"/explain/{decisions[0]['id']}")["votes"]["m0"] is None
    assert api.get(f"/audit/{decisions[0]['id']}").status_code == 200


@pytest.mark.parametrize("belief", [{}, {"agreement": 0.5}])
def test_an_item_with_no_votes_is_referred(api, belief):
    items = [{"votes": []}, {"votes": [{"voter": "a", "vote": "no"} | belief]}]
    empty, voted = aggregate(api, items).raise_for_status().json()["decisions"]
    assert (empty["referred"], voted["referred"], voted["label"]) == (True, False, "no")
    assert api.read(f"/explain/{empty['id']}")["summary"].startswith("Nobody voted")
    assert refused(aggregate(api, items[:1]), 422, "invalid_input")["error"] == "No item has a vote."


def test_a_repeat_gets_the_first_reply(api):
    first, again = (aggregate(api, [ALONE], headers={"Idempotency-Key": "jury-1"}) for _ in range(2))
    assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")


@pytest.mark.parametrize(
    ("vote", "cause"),
    [
        ({"vote": "no", "agreement": 70}, "less than or equal to 1"),
        ({"vote": "no", "expected": {"no": -0.1}}, "greater than or equal to 0"),
        ({"vote": "no", "expected": {"no": 0.7, "yes": 0.7}}, "add up to 1.4"),
        ({"vote": "no", "expected": {"no": 0.7, "NO": 0.7}}, "two expected shares"),
        ({"vote": "no", "expected": {"maybe": 0.7}}, "'maybe' is not one of the labels"),
        ({"vote": "no", "agreement": 0.5, "expected": {"no": 0.5}}, "not both"),
        ({"vote": "no"}, "no agreement"),
        ({"vote": "no", "agreement": 0.5, "voter": "a"}, "second time"),
    ],
)
def test_a_bad_vote_is_refused_by_item_and_nothing_is_recorded(api, vote, cause):
    items = [ALONE | {"ref": "refused"}, {"votes": [*VOTES, {"voter": "e"} | vote]}]
    (detail,) = refused(aggregate(api, items), 422, "invalid_input")["details"]
    assert detail["row"] == 1
    assert detail["message"].startswith("items[1].votes[4]")
    assert cause in detail["message"]
    assert api.records(all=True, ref="refused") == []


@pytest.mark.parametrize("labels", [["no"], ["no", "NO"], ["no", " "], ["no", "y" * 257]])
def test_labels_must_be_two_or_more_that_differ(api, labels):
    refused(aggregate(api, [ALONE], labels), 422, "invalid_input")


@pytest.mark.parametrize("limit", ["MAX_SHARES", "MAX_LABEL_CHARACTERS"])
def test_a_request_past_a_limit_is_refused(api, monkeypatch, limit):
    monkeypatch.setattr(requests, limit, 4)
    refused(aggregate(api, [{"votes": VOTES}]), 413, "too_large")


@pytest.mark.slow
def test_learned_beliefs_with_no_target_are_served_and_explained(tmp_path, sqlite_url):
    train(tmp_path, judged(60), "--ignore", "truth")
    with in_thread(tmp_path, sqlite_url) as api:
        split, silent = api.decide([{"length": 50, **SPLIT}, {"length": 50, **dict.fromkeys(SPLIT)}])
        assert (split["label"], split["decided_by"], split["dmts"]) == ("pass", "verdict", None)
        record = api.read(f"/explain/{split['id']}")
        assert (record["votes"], record["guards"]["ucm"]["guarded"]) == (SPLIT, False)
        assert api.read(f"/explain/{silent['id']}")["summary"].startswith("Nobody voted.")
        api.report([(split["id"], "stop"), (silent["id"], silent["label"])])
        assert api.read("/models/jury/scorecard")["versions"][0]["total"]["accuracy"] == 0.5
        pages = ["/models/jury", "/audit?all=true", "/audit/scorecard", f"/audit/{silent['id']}"]
        assert [api.get(page).status_code for page in pages] == [200] * 4
