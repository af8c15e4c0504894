import re
import socket

import pytest

from tests.service.servers import in_thread, refused
from tests.support import run
from truthserum import Client
from truthserum.errors import InputError
from truthserum_service import server
from truthserum_service.access import parse_keys

SHOP, AUDITOR = "shop-secret-0123456789", "auditor:secret-0123456789"
KEYS = f"shop:predict:{SHOP},\n auditor:audit:{AUDITOR}, other:predict+audit:other-secret-0123456789"
OPEN = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready", "/docs", "/openapi.json"}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.fixture(scope="module")
def locked(models_dir, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/audit.db"
    with in_thread(models_dir, url, api_keys=parse_keys(KEYS)) as api:
        yield api


def test_every_route_needs_a_key_with_its_scope(locked):
    paths = locked.read("/openapi.json")["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    routes += [("get", path) for path in ("/audit", "/audit/scorecard", "/audit/{id}", "/docs")]
    routes += [("get", "/audit/review"), ("post", "/audit/review"), ("post", "/audit/{id}")]
    for method, path in routes:
        address = path.format(name="credit", version=1, id="x")
        callers = ({}, bearer("wrong"), bearer(SHOP), {"X-API-Key": AUDITOR})
        statuses = [locked.request(method, address, headers=headers).status_code for headers in callers]
        if path in OPEN:
            expected = [None] * 4
        elif re.search("explain|outcomes|review|scorecard|audit", path):
            expected = [401, 401, 403, None]
        else:
            expected = [401, 401, None, 403 if method == "post" else None]
        assert [status if status in (401, 403) else None for status in statuses] == expected, path


def test_the_keys_name_is_recorded_and_its_idempotency_keys_are_its_own(locked):
    secrets = (SHOP, "other-secret-0123456789")
    ids = [locked.decide(headers={**bearer(secret), "Idempotency-Key": "1"})[0]["id"] for secret in secrets]
    records = [locked.get(f"/explain/{id}", headers=bearer(AUDITOR)).json() for id in ids]
    assert [record["key_name"] for record in records] == ["shop", "other"]


def test_a_browser_signs_in_to_read_and_only_to_read(locked):
    assert locked.get("/audit").headers["www-authenticate"].startswith("Basic")
    assert locked.get("/audit", auth=("anybody", AUDITOR)).status_code == 200
    refused(locked.post("/outcomes", auth=("anybody", AUDITOR)), 401, "unauthenticated")
    for garbage in (b"Basic !", b"Basic /w==", b"Basic \xe9", b"Bearer \xe9"):
        refused(locked.get("/explain", headers={"Authorization": garbage}), 401, "unauthenticated")


def test_the_open_docs_show_nothing_of_a_model_behind_keys(locked, api):
    example = api.read("/models/credit")["example"]
    assert str(example["savings"]) in api.get("/openapi.json").text
    assert str(example["savings"]) not in locked.get("/openapi.json").text


def test_a_predict_key_is_shown_no_value_of_the_training_table(locked, api):
    whole = api.read("/models/credit")
    _, purpose, savings = whole["schema"]["columns"]
    values = [*purpose["levels"], str(savings["median"])]
    paths = ["/models", "/models/credit", "/v2/models/credit", "/openapi.json", "/docs", "/metrics"]
    texts = [locked.get(path, headers=bearer(SHOP)).raise_for_status().text for path in paths]
    for row in ({"age": 1, "purpose": None, "savings": None}, {"age": 1e9, "purpose": "x", "savings": 1}):
        texts.append(locked.predict([row], headers=bearer(SHOP), reasons=3).raise_for_status().text)
    assert "'x' was not seen in training." in texts[-1]
    assert [value for value in values for text in texts if re.search(rf"\b{value}\b", text)] == []

    with Client(locked.url, api_key=SHOP) as shop, Client(locked.url, api_key=AUDITOR) as auditor:
        outline = shop.model("credit")
        assert [(column.name, column.kind) for column in outline.schema.columns] == [
            (column["name"], column["kind"]) for column in whole["schema"]["columns"]
        ]
        assert shop.predict([outline.example]).decisions
        assert auditor.model("credit").schema.columns[1].levels == purpose["levels"]


def test_with_keys_any_host_is_answered_but_no_other_site_may_write(locked):
    assert locked.decide(headers={**bearer(SHOP), "Host": "models.example"})
    refused(locked.predict(headers={**bearer(SHOP), "Origin": "https://other.example"}), 403, "cross_site")


@pytest.mark.parametrize(
    "text", [SHOP, f"a:root:{SHOP}", "a:audit:shop-secret", f"a:audit:{SHOP} b:predict:{SHOP}"]
)
def test_a_bad_key_is_refused_without_being_quoted(text):
    with pytest.raises(InputError, match="API key") as refusal:
        parse_keys(text)
    assert "shop-secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("flags", "keys", "allowed"), [([], "", False), (["--allow-anonymous"], "", True), ([], KEYS, True)]
)
def test_listening_beyond_loopback_needs_keys_or_a_setting(flags, keys, allowed, sqlite_url, monkeypatch):
    monkeypatch.setenv("TRUTHSERUM_API_KEYS", keys)
    # Nothing is bound or served here.
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: socket.socket())
    monkeypatch.setattr(server, "run", lambda *_, **__: None)
    result = run("serve", "--host", "0.0.0.0", "--audit-url", sqlite_url, *flags, succeeds=allowed)
    assert ("--allow-anonymous" in result.stderr) != allowed


def test_a_port_in_use_and_a_store_that_cannot_be_opened_are_one_message_each(api, tmp_path):
    url = f"sqlite:///{tmp_path}/no/audit.db"
    assert (
        "Cannot listen"
        in run("serve", "--port", api.base_url.port, "--audit-url", url, succeeds=False).stderr
    )
    assert "Check --audit-url" in run("serve", "--port", 0, "--audit-url", url, succeeds=False).stderr
