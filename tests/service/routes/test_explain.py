from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from tests.service.servers import ROW, applications, in_thread, refused
from tests.support import publish
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum.rules import OVERTURNERS, RULES
from truthserum_service.audit import reading


@pytest.fixture(scope="module")
def history(two_versions, module_audit_url):
    """Decisions by two versions in turn, oldest first, and a server started after they were made."""
    rows, _ = applications(240)
    served = []
    with in_thread(two_versions, module_audit_url) as api:
        for start in range(0, 240, 40):
            version = 1 + start // 40 % 2
            refs = [f"loan-{number % 100}" for number in range(start, start + 40)]
            decisions = api.decide(rows[start : start + 40], refs=refs, version=version)
            served += [{**decision, "version": version} for decision in decisions]
    with in_thread(two_versions, module_audit_url) as api:
        yield SimpleNamespace(api=api, rows=rows, served=served)


def ids(decisions):
    return [decision["id"] for decision in decisions]


def newest_first(history, condition):
    return ids(filter(condition, reversed(history.served)))


def test_a_record_is_the_decision_as_served_with_its_grounds(history, bold_bundle):
    position, served = next(
        (at, one) for at, one in enumerate(history.served) if one["overturned"] and one["version"] == 2
    )

    record = history.api.read(f"/explain/{served['id'].upper()}")

    assert {name: record[name] for name in served} == served
    assert (record["kind"], record["model"], record["bundle_hash"]) == ("predict", "credit", bold_bundle.hash)
    assert record["input"] == history.rows[position]
    assert (
        list(record["votes"])
        == list(record["beliefs"])
        == [voter.name for voter in bold_bundle.manifest.voters]
    )
    assert f"overturned that to '{served['label']}'" in record["summary"]
    assert record["guards"]["surprisingly_popular"]["allowed"]
    assert [list(neighbour) for neighbour in record["neighbours"]] == [["distance", "label"]] * 5
    assert record["outcome"] is None
    assert abs(datetime.now().astimezone() - datetime.fromisoformat(record["time"])) < timedelta(minutes=10)


def test_by_default_only_overturned_votes_are_listed(history):
    expected = newest_first(history, lambda one: one["overturned_by"])
    assert 0 < len(expected) < len(history.served)
    assert ids(history.api.records(limit=7)) == expected


@pytest.mark.parametrize("by", OVERTURNERS)
def test_overturned_by(history, by):
    expected = newest_first(history, lambda one: by in one["overturned_by"])
    assert ids(history.api.records(overturned_by=by)) == expected


@pytest.mark.parametrize("rule", RULES)
def test_proposed_by_lists_proposals_that_were_held_back_too(history, rule):
    expected = newest_first(history, lambda one: one[rule]["proposed"] != one["majority"]["label"])
    assert expected
    assert ids(history.api.records(proposed_by=rule)) == expected


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"model": "credit"},
        {"version": 1},
        {"ref": "loan-7"},
        {"ref": "loan-7", "version": 2},
        {"version": 3},
    ],
    ids=str,
)
def test_filters_combine(history, filters):
    def matches(one):
        return all(one.get(name, "credit") == value for name, value in filters.items())

    assert ids(history.api.records(all=True, **filters)) == newest_first(history, matches)
    overturned = newest_first(history, lambda one: matches(one) and one["overturned_by"])
    assert ids(history.api.records(**filters)) == overturned


@pytest.mark.slow
def test_since_and_until_part_the_decisions_at_any_moment_in_any_zone(history):
    everything = history.api.records(all=True, limit=1000)
    moment = datetime.fromisoformat(everything[100]["time"])
    for bound in (moment, moment + timedelta(microseconds=1)):
        later = [one for one in everything if datetime.fromisoformat(one["time"]) >= bound]
        eastern, bare = bound.astimezone(timezone(timedelta(hours=9))), bound.replace(tzinfo=None)
        assert history.api.records(all=True, since=eastern.isoformat()) == later
        assert history.api.records(all=True, until=bare.isoformat()) == everything[len(later) :]
    assert history.api.records(all=True, since="0001-01-01", until="9999-12-31", limit=1000) == everything


@pytest.mark.parametrize(
    "query",
    ["overturned_by=majority", "limit=0", "limit=1001", "cursor=x", "since=May", "ref=%00", "overturned=1"],
)
def test_a_bad_filter_is_refused_by_name(history, query):
    assert refused(history.api.get(f"/explain?{query}"), 422, "invalid_input")["error"].startswith(
        query.split("=")[0]
    )


@pytest.mark.parametrize("id", ["019b76da-a800-7c31-9a4e-5d2f0c8b7e11", "x", "%00", "' OR 1=1 --"])
def test_an_unknown_id_is_not_found(history, id):
    refused(history.api.get(f"/explain/{id}"), 404, "not_found")


def test_new_decisions_shift_no_page_and_any_text_is_kept(models_dir, audit_url):
    row = {**ROW, "note\0": "a\0b\t\\N\n\\. \N{GRINNING FACE} '; --"}
    with in_thread(models_dir, audit_url) as api:
        older = api.decide([row] * 4, refs=["\\N\t\N{GRINNING FACE}%", "", None, None])
        first = api.read("/explain", all=True, limit=2)
        api.decide()
        second = api.read("/explain", all=True, limit=2, cursor=first["next_cursor"])

        assert ids(first["decisions"] + second["decisions"]) == ids(reversed(older))
        assert second["next_cursor"] is None
        for decision in older[:2]:
            assert [one["input"] for one in api.records(all=True, ref=decision["ref"])] == [row]


@pytest.mark.slow
def test_referred_decisions_are_found_and_scored(credit_bundle, audit_url, tmp_path):
    referral = Referral(max_error=0.05, smallest_confidence=0.8)
    manifest = credit_bundle.manifest.model_copy(update={"referral": referral})
    publish(Bundle.of(manifest, credit_bundle.files), tmp_path / "models", "credit")
    rows, truths = applications(200)
    with in_thread(tmp_path / "models", audit_url) as api:
        decisions = api.decide(rows)
        known = dict(zip((one["id"] for one in decisions[:100]), truths, strict=False))
        api.report(known.items())
        for filters, wanted in [
            ({"referred": True}, lambda one: one["referred"]),
            (
                {"referred": True, "has_outcome": False},
                lambda one: one["referred"] and one["id"] not in known,
            ),
            ({"all": True, "referred": False}, lambda one: not one["referred"]),
            ({"all": True, "has_outcome": True}, lambda one: one["id"] in known),
            ({"all": True, "label": "bad"}, lambda one: one["label"] == "bad"),
            ({"all": True, "max_confidence": 0.7}, lambda one: one["confidence"] <= 0.7),
        ]:
            expected = [one["id"] for one in reversed(decisions) if wanted(one)]
            assert 0 < len(expected) < 200
            assert [one["id"] for one in api.records(**filters)] == expected
        total = api.read("/models/credit/scorecard")["versions"][0]["total"]
    wrong = [one["label"] != known[one["id"]] for one in decisions[:100] if not one["referred"]]
    assert total["referred_share"] == sum(one["referred"] for one in decisions) / 200
    assert total["unreferred_error"] == sum(wrong) / len(wrong)


def test_a_page_is_bounded_in_bytes_and_the_next_goes_on_from_it(models_dir, audit_url, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_BYTES", 250_000)
    with in_thread(models_dir, audit_url) as api:
        ids = [one["id"] for one in api.decide([ROW | {"note": "x" * 100_000}] * 7)]
        assert len(api.read("/explain", all=True)["decisions"]) == 2
        assert [one["id"] for one in api.records(all=True)] == ids[::-1]
        assert api.read("/models/credit/scorecard")["versions"][0]["total"]["drift"]["rows"] == 7
