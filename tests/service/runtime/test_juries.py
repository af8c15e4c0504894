import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from examples.stand_in import completion, http_reply
from tests.cascades import EASY, HARD, VOTERS, usual_answer
from tests.service.servers import events, in_process, in_thread, refused, samples, wait_until
from tests.stand_in import CALL_COST, StandIn, after
from tests.support import publish, run
from truthserum.asking.jury_file import JuryFile
from truthserum_service.audit.writing import Recorder
from truthserum_service.errors import StoreError

KEY = "sk-very-secret-0123456789"
ONCE = {"Idempotency-Key": "once"}


@pytest.fixture
def models():
    with StandIn(usual_answer) as stand_in:
        yield stand_in


@pytest.fixture
def serve(models, cascade_models, tmp_path, sqlite_url):
    @contextmanager
    def serve(url=sqlite_url, root=cascade_models, voters=VOTERS, **settings):
        jury = JuryFile.read(models.jury_file(tmp_path / "jury.toml", voters))
        with in_thread(root, url, juries={"judge": jury}, **settings) as api:
            yield api

    return serve


def failing(reply, voters):
    """On real items alone, so that the voters pass their tests."""
    return lambda call: reply if call.model in voters and call.item else usual_answer(call)


def test_the_cost_of_voters_with_no_price_is_unknown_and_not_zero(serve):
    with serve(voters={voter: {"price": None} for voter in VOTERS}) as api:
        asked, sent = api.decide([EASY, dict.fromkeys(VOTERS, "pass")])
    assert (asked["cost"], sent["cost"]) == (None, 0)


def test_each_row_gets_only_the_voters_that_it_needs_and_its_record_shows_them(serve, models, cascade_models):
    models.answer = lambda call: (
        completion("<b>") if (call.model, call.item) == ("b", 4) else usual_answer(call)
    )
    given = [HARD | {"a": "fail", "b": None}, HARD | {"d": "pass", "e": "pass"}, {"c": "fail"}]
    with serve() as api:
        decisions = api.decide([EASY, HARD, {"text": "#4"}, *given])
        record = api.read(f"/explain/{decisions[2]['id']}")
        page = api.get(f"/audit/{decisions[2]['id']}").raise_for_status().text
        metrics, url = samples(api), api.service.settings.audit_url
    assert [("".join(one["asked"]), one["label"], one["referred"]) for one in decisions] == [
        *[("ab", "pass", False), ("abc", "fail", False), ("abc", "pass", False)],
        *[("b", "fail", False), ("", "pass", False), ("", "fail", False)],
    ]
    assert [one["cost"] for one in decisions[:2]] == pytest.approx([2 * CALL_COST, 3 * CALL_COST])
    assert models.calls().total() == 9

    first, second, _ = record["asking"]["calls"]
    assert (first["answer"], first["cost"], first["seconds"] > 0) == ('{"vote": "pass"}', CALL_COST, True)
    assert (second["vote"], second["failure"], record["asking"]["stopped"]) == (None, "no_label", "sure")
    assert (record["input"]["text"], record["input"]["a"], record["warnings"]) == ("#4", "pass", [])
    assert [
        words for words in ("sure enough", "&lt;b&gt;", "$0.0006", "not asked") if words not in page
    ] == []

    of_b = '{model="judge",voter="b"}'
    assert metrics[f"truthserum_voter_calls_total{of_b}"] == 5  # with its test
    assert metrics[f"truthserum_voter_duration_seconds_count{of_b}"] == 5
    assert metrics[f"truthserum_voter_cost_dollars_total{of_b}"] == pytest.approx(5 * CALL_COST)
    assert metrics['truthserum_voter_failures_total{failure="no_label",model="judge",voter="b"}'] == 1
    run("audit", "replay", "--model", "judge", "--models", cascade_models, "--audit-url", url)
    assert models.calls().total() == 9


def test_too_few_answers_are_referred_and_none_is_503(serve, models, cascade_models, sqlite_url):
    with serve() as api:
        models.answer = failing(completion("unsure"), "abcd")
        (decision,) = api.decide([EASY])
        assert (decision["label"], decision["referred"], decision["asked"]) == ("pass", True, VOTERS)
        models.answer = lambda call: completion("unsure") if call.item == 3 else usual_answer(call)
        assert "no_label" in refused(api.predict([HARD]), 503, "jury_unavailable")["details"][0]["message"]
        assert [one["referred"] for one in api.decide([EASY, HARD])] == [False, True]
        assert len(api.records(all=True)) == 3
    run("audit", "replay", "--model", "judge", "--models", cascade_models, "--audit-url", sqlite_url)


def test_a_bad_request_costs_nothing(serve, models):
    with serve() as api:
        for fields in ({"rows": [EASY, {"txet": "#1"}]}, {"rows": [EASY], "refs": ["a", "b"]}):
            refused(api.predict(**fields), 422, "invalid_input")
    assert not models.calls()


@pytest.mark.slow
def test_a_voter_that_is_down_costs_one_timeout_and_is_asked_again_when_it_is_back(serve, models):
    with serve(voters={name: {"timeout": 0.3 if name == "a" else 9} for name in VOTERS}) as api:
        models.answer = lambda call: after(9) if call.model == "a" else usual_answer(call)
        assert [api.decide([EASY])[0]["asked"] for _ in range(3)] == [["a", "b", "c"], ["b", "c"], ["b", "c"]]
        assert api.read("/models")["models"][0]["jury"][0]["error"]
        models.answer = usual_answer
        wait_until(lambda: api.read("/models/judge")["jury"][0]["error"] is None)
        assert api.decide([EASY])[0]["asked"] == ["a", "b"]


def test_a_long_retry_after_is_kept_while_the_next_voter_answers(serve, models):
    with serve() as api:
        models.answer = failing(http_reply({}, 429, {"Retry-After": "600"}), "a")
        assert [api.decide([EASY])[0]["asked"] for _ in range(2)] == [["a", "b", "c"], ["b", "c"]]
    assert [call.item for call in models.received if call.model == "a"] == [None, 2]


@pytest.mark.slow
def test_a_request_that_runs_out_of_time_keeps_what_it_paid_for(serve, models):
    models.answer = lambda call: after(0.3, usual_answer(call))
    with serve(request_timeout=3) as api:
        decisions = api.decide([EASY] * 100)
    assert (decisions[0]["referred"], decisions[-1]["referred"], decisions[-1]["asked"]) == (False, True, [])


@pytest.mark.slow
def test_a_retry_pays_nothing_more_even_on_another_server_while_the_first_waits(serve, models, audit_url):
    with ExitStack() as stack, ThreadPoolExecutor() as callers:
        servers = [stack.enter_context(serve(audit_url)) for _ in range(2)]
        models.answer = lambda call: after(0.1, usual_answer(call))
        replies = list(callers.map(lambda api: api.predict([HARD], ONCE), servers * 2))
        replies.append(servers[1].predict([HARD], ONCE))
        refused(servers[0].predict([EASY], ONCE), 422, "idempotency_key_reused")
    assert len({reply.raise_for_status().text for reply in replies}) == 1
    assert list(models.calls().values()) == [1, 1, 1]


def test_a_retry_pays_nothing_more_after_the_store_failed(serve, models, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    with serve() as api:
        with monkeypatch.context() as patch:
            patch.setattr(Recorder, "record", fail)
            refused(api.predict([HARD], ONCE), 503, "store_unavailable")
        assert api.decide([HARD], headers=ONCE)[0]["asked"] == ["a", "b", "c"]
    assert list(models.calls().values()) == [1, 1, 1]


def test_other_models_and_protocols_and_a_version_that_the_file_does_not_fit(
    serve, cascade_models, credit_bundle, tmp_path
):
    root = shutil.copytree(cascade_models, tmp_path / "models")
    publish(credit_bundle, root, "credit")
    publish(credit_bundle, root, "judge")
    with serve(root=root) as api:
        (decision,) = api.decide(model="credit")
        assert (decision["asked"], decision["cost"]) == (None, None)
        assert "judge:2 has no cascade" in api.read("/models")["broken"][0]["error"]
        assert api.decide([api.read("/models/judge")["example"]], model="judge")[0]["asked"] == ["a", "b"]
        text = {"name": "text", "datatype": "BYTES", "shape": [1], "data": ["#3"]}
        reply = api.post("/v2/models/judge/infer", json={"inputs": [text], "outputs": [{"name": "label"}]})
        assert reply.json()["outputs"][0]["data"] == ["fail"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"voters": {name: {"model": name.replace("c", "c2")} for name in VOTERS}}, "model of 'c' is 'c2'"),
        ({"voters": VOTERS, "prompt": "Judge that.\n{text}"}, "prompt of 'a' has changed"),
        ({"voters": VOTERS, "beliefs": True}, "prompt of 'a' has changed"),
        ({"voters": VOTERS[1:]}, "lacks the voter 'a'"),
        ({"voters": [*VOTERS, "f"]}, "'f' is new"),
        ({"voters": VOTERS, "key_env": "NO_SUCH_VARIABLE"}, "NO_SUCH_VARIABLE"),
    ],
)
def test_a_jury_file_that_was_not_trained_on_is_refused(models, cascade_models, tmp_path, changes, words):
    jury = models.jury_file(tmp_path / "jury.toml", **changes)
    assert words in run("serve", "--models", cascade_models, "--jury", f"judge={jury}", succeeds=False).output


@pytest.mark.slow
def test_a_wrong_key_shows_in_models_and_the_log_of_several_workers_and_is_kept_nowhere(
    models, cascade_models, tmp_path, sqlite_url
):
    echo = {"error": f"{KEY} is no key"}
    replies = {"a": http_reply(echo, 401), "b": http_reply(echo, 404)}
    models.answer = lambda call: replies.get(call.model) or usual_answer(call)
    jury = models.jury_file(tmp_path / "jury.toml", VOTERS, key_env="THE_KEY")
    flags = ["--jury", f"judge={jury}", "--workers", 2]
    with in_process(cascade_models, sqlite_url, *flags, environment={"THE_KEY": KEY}) as api:
        errors = [voter["error"] for voter in api.read("/models")["models"][0]["jury"]]
        (decision,) = api.decide([EASY])
        shown = [*errors[:2], api.get(f"/explain/{decision['id']}").text, api.get("/metrics").text]
        wait_until(lambda: {line["voter"] for line in events(api, "voter_down")} == {"a", "b"})
    assert ("key is wrong" in errors[0], "model name" in errors[1], errors[2]) == (True, True, None)
    assert decision["asked"] == ["c", "d"]
    assert KEY not in "".join([*shown, *api.log])
