import json
import socket

import pytest

from tests.service.servers import ROW, in_thread, refused
from tests.support import run
from truthserum_service import server


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"},
    ],
    ids=str,
)
def test_another_site_cannot_write(api, headers):
    id = api.decide()[0]["id"]
    body = json.dumps({"outcomes": [{"id": id, "label": "bad"}]})
    for path in ("/outcomes", "/predict", "/aggregate", "/v2/models/credit/infer"):
        refused(
            api.post(path, content=body, headers={"Content-Type": "text/plain", **headers}), 403, "cross_site"
        )
    # A link from another site still leads here.
    assert api.get(f"/explain/{id}", headers=headers).json()["outcome"] is None


def test_the_servers_own_pages_can_write_also_behind_a_proxy(api):
    public = {"Origin": "https://models.example"}
    for headers in (
        {"Origin": api.url},
        {"Origin": "https://localhost:8443", "Host": "localhost:8443"},
        {**public, "Sec-Fetch-Site": "same-origin"},
        {**public, "X-Forwarded-Host": "models.example"},
    ):
        assert api.decide([ROW], headers=headers)
    assert api.get("/audit").headers["referrer-policy"] == "same-origin"


def test_with_no_keys_only_known_hosts_are_answered(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url, allowed_hosts=("Serve", "models.example:443")) as api:
        known = ["localhost", "a.localhost:1", "10.1.2.3:80", "[::1]:80", "serve:8000", "MODELS.example."]
        for host in (*known, socket.gethostname()):
            assert api.get("/explain", headers={"Host": host}).status_code == 200, host
        for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "a.serve", "["):
            refused(api.get("/explain", headers={"Host": host}), 403, "unknown_host")
            refused(api.predict(headers={"Host": host}), 403, "unknown_host")
            assert api.get("/audit", headers={"Host": host}).status_code == 403


def test_allowed_hosts_come_from_flags_or_a_list_in_the_variable(sqlite_url, monkeypatch):
    started = []
    monkeypatch.setattr(server, "run", lambda settings, *_, **__: started.append(settings.allowed_hosts))
    monkeypatch.setenv("TRUTHSERUM_ALLOWED_HOST", "a,b c,")
    serve = ("serve", "--port", 0, "--audit-url", sqlite_url)
    run(*serve)
    run(*serve, "--allowed-host", "d", "--allowed-host", "e")
    assert started == [("127.0.0.1", "a", "b", "c"), ("127.0.0.1", "d", "e")]
    assert "takes a name" in run(*serve, "--allowed-host", "https://a", succeeds=False).stderr
