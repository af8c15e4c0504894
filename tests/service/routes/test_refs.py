"""Which decisions an outcome by ref labels, over HTTP and from a file."""

import pytest

from tests.service.servers import ROW, in_thread, refused
from tests.support import run
from truthserum import Client
from truthserum.encoding.schema import ClassFinder
from truthserum_service.access import parse_keys
from truthserum_service.audit import outcomes

SCOPES = {"shop": "predict", "kiosk": "predict", "bank": "predict+audit", "risk": "audit"}


def key(name):
    return {"X-API-Key": name * 8}


@pytest.fixture(scope="module")
def server(models_dir, module_audit_url):
    keys = parse_keys(",".join(f"{name}:{scopes}:{name * 8}" for name, scopes in SCOPES.items()))
    with in_thread(models_dir, module_audit_url, api_keys=keys) as api:
        api.headers.update(key("risk"))
        yield api


@pytest.fixture
def load(module_audit_url, tmp_path):
    def load(text, *flags, **expected):
        (path := tmp_path / "known.csv").write_text(text)
        return run("audit", "outcomes", path, *flags, "--audit-url", module_audit_url, **expected).output

    return load


def decide(server, ref, by="shop", count=1):
    return [one["id"] for one in server.decide([ROW] * count, refs=[ref] * count, headers=key(by))]


def report(server, ref, *labels, by="risk"):
    given = [{"model": "credit", "ref": ref, "label": label} for label in labels]
    return server.post("/outcomes", json={"outcomes": given}, headers=key(by))


def labels(server, ref):
    return [one["outcome"] for one in reversed(server.records(ref=ref, all=True))]


def test_a_ref_that_two_keys_used_labels_only_the_key_that_is_named(server, load):
    decide(server, "shared", "kiosk", 2)
    decide(server, "shared", "shop")
    assert "'kiosk', 'shop'" in refused(report(server, "shared", "bad"), 422, "invalid_input")["error"]
    assert "--key-name" in load("ref,risk\nshared,bad\n", succeeds=False)
    assert labels(server, "shared") == [None] * 3

    with Client(server.url, api_key="risk" * 8) as client:
        assert client.report_outcomes({"shared": "bad"}, model="credit", key_name="shop").recorded == 1
    assert labels(server, "shared") == [None, None, "bad"]
    assert "for the key 'bank'" in load("ref,risk\nshared,good\n", "--key-name", "bank", succeeds=False)
    load("ref,risk\nshared,good\n", "--key-name", "kiosk")
    assert labels(server, "shared") == ["good", "good", "bad"]


def test_a_key_that_used_the_ref_itself_means_its_own(server):
    for name in ("kiosk", "bank", "shop"):
        decide(server, "own", name)
    assert report(server, "own", "bad", by="bank").json() == {"recorded": 1, "corrected": 0}
    assert labels(server, "own") == [None, "bad", None]


def test_this_months_outcome_leaves_last_months_alone(server, load):
    decide(server, "monthly")
    report(server, "monthly", "good")
    decide(server, "monthly", count=2)
    assert report(server, "monthly", "good").json() == {"recorded": 2, "corrected": 0}
    assert report(server, "monthly", "bad").json() == {"recorded": 2, "corrected": 2}
    decide(server, "monthly")
    for _ in range(2):
        assert "1 decisions, 0 of them corrections" in load("ref,risk\nmonthly,good\n")
    assert labels(server, "monthly") == ["good", "bad", "bad", "good"]


def test_an_old_file_loaded_again_leaves_newer_decisions_alone(server, load, module_audit_url, tmp_path):
    def load_again():
        run("audit", "outcomes", tmp_path / "may.csv", "--audit-url", module_audit_url)

    (tmp_path / "may.csv").write_text("ref,risk\nreturning,good\n")
    decide(server, "returning")
    load_again()
    decide(server, "returning")
    load_again()
    assert labels(server, "returning") == ["good", None]
    load("ref,risk\nreturning,bad\n")
    load_again()
    assert labels(server, "returning") == ["good", "bad"]


def test_an_outcome_by_id_is_the_decisions_own(server):
    server.report((id, "good") for id in decide(server, "by id", count=2))
    report(server, "by id", "bad")
    assert labels(server, "by id") == ["good", "bad"]

    first, _ = decide(server, "both", count=2)
    given = [{"id": first, "label": "good"}, {"model": "credit", "ref": "both", "label": "bad"}]
    server.post("/outcomes", json={"outcomes": given})
    assert labels(server, "both") == ["good", "bad"]


def test_two_outcomes_for_a_ref_with_two_decisions_are_not_guessed_at(server, load):
    decide(server, "twice", count=2)
    assert "Line 3" in load("ref,risk\ntwice,good\ntwice,bad\n", succeeds=False)
    assert labels(server, "twice") == [None, None]


def test_a_models_own_labels_are_not_taken_for_the_outcomes(server, load):
    decide(server, "scored")
    assert "--label" in load("ref,label,risk\nscored,good,bad\n", succeeds=False)
    filled_in = "ref,label,confidence,overturned,checked\nscored,good,0.9,false,bad\n"
    assert "the model's own answer" in load(filled_in, succeeds=False)
    load("ref,label,risk\nscored,good,bad\n", "--label", "risk")
    assert labels(server, "scored") == ["bad"]


def test_many_outcomes_for_one_ref_are_each_read_once(server, monkeypatch):
    read = []

    class Counting(ClassFinder):
        def position(self, label):
            read.append(label)
            return super().position(label)

    monkeypatch.setattr(outcomes, "ClassFinder", Counting)
    decide(server, "many", count=40)
    assert report(server, "many", *["bad"] * 40).json() == {"recorded": 40, "corrected": 0}
    assert len(read) == 40
