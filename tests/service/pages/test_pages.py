import re
from html import unescape
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.service.audit.test_stored_formats import restored
from tests.service.servers import applications, in_thread
from tests.support import credit_rows, fit_rows, publish
from truthserum_service.access import parse_keys

SECRET = "pages-secret-0123456789"
MARKUP = "<script>document.title='run'</script>\"><img src=x>"


@pytest.fixture(scope="module")
def site(tmp_path_factory, module_audit_url):
    """A model with markup for a label and a column's name, and 120 decisions with markup in their refs."""

    def marked(row):
        return {
            MARKUP if name == "purpose" else name: MARKUP if cell == "bad" else cell
            for name, cell in row.items()
        }

    root = tmp_path_factory.mktemp("site")
    publish(fit_rows(list(map(marked, credit_rows(120))), target="risk", panel="ucm"), root, "credit")
    with in_thread(root, module_audit_url, api_keys=parse_keys(f"me:predict+audit:{SECRET}")) as api:
        api.headers["X-API-Key"] = SECRET
        rows, truths = applications(120)
        rows = [{**marked(row), "note": [MARKUP]} for row in rows]
        decisions = api.decide(rows, refs=[f"{MARKUP}{number}" for number in range(120)])
        labels = [MARKUP if truth == "bad" else truth for truth in truths]
        api.report(zip((one["id"] for one in decisions), labels, strict=True)).raise_for_status()
        yield SimpleNamespace(api=api, decisions=decisions)


def test_users_text_stays_text_on_every_page(site):
    first = site.decisions[0]
    pages = {
        "/audit": {"all": True, "ref": first["ref"]},
        f"/audit/{first['id']}": {},
        "/audit/scorecard": {"by": MARKUP},
    }
    for path, parameters in pages.items():
        response = site.api.get(path, params=parameters).raise_for_status()
        assert "&lt;script&gt;" in response.text
        assert "<script" not in response.text
        assert "<img" not in response.text
        assert "default-src 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/audit/x", 404),
        ("/audit?since=May", 422),
        ("/audit/scorecard?model=%00", 422),
        ("/audit/scorecard?model=x", 404),
    ],
)
def test_a_mistake_is_a_page_too(site, address, status):
    response = site.api.get(address)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")


def test_overturned_votes_are_those_whose_served_label_is_not_the_majoritys(two_versions, audit_url):
    with in_thread(two_versions, audit_url) as api:
        decisions = api.decide(applications(120)[0])
        listed, by_verdict = api.get("/audit").text, api.get("/audit?overturned_by=verdict").text
    assert [one["id"] in listed for one in decisions] == [one["overturned"] for one in decisions]
    assert any(one["overturned"] for one in decisions)
    only_would = [one for one in decisions if "verdict" in one["overturned_by"] and not one["overturned"]]
    assert only_would
    assert len(re.findall(r'"words"><small>Verdict[^<]* would have', by_verdict)) == len(only_would)


@pytest.mark.slow
def test_an_item_with_a_great_many_voters_makes_a_small_page(api):
    votes = [{"voter": f"v{number}", "vote": "no" if number % 4 else "yes"} for number in range(100_000)]
    reply = api.post("/aggregate", json={"labels": ["yes", "no"], "items": [{"votes": votes}]})
    page = api.get(f"/audit/{reply.raise_for_status().json()['decisions'][0]['id']}").text
    assert len(page) < 400_000
    assert all(words in page for words in ("75,000", "99,900 more voters", "other voters"))


@pytest.mark.parametrize("version", [1, 2])
def test_the_records_of_earlier_formats_have_their_pages(version, sqlite_url, tmp_path):
    with in_thread(tmp_path / "no models", restored(sqlite_url, tmp_path, version)) as api:
        listed = api.get("/audit?all=true").text
        for record in api.records(all=True):
            assert record["id"] in listed
            assert record["summary"] in unescape(api.get(f"/audit/{record['id']}").text)


@pytest.mark.slow
def test_an_auditor_goes_from_the_list_to_a_decision_and_the_scorecard(site):
    overturned = [one for one in reversed(site.decisions) if one["overturned_by"]]
    record = site.api.read(f"/explain/{overturned[0]['id']}")
    with chromium() as browser:
        page = browser.new_page(http_credentials={"username": "", "password": SECRET})
        fetched, complaints = [], []
        page.on("request", lambda request: fetched.append(request.resource_type))
        page.on("console", lambda message: complaints.append(message.text))
        rows = page.locator("#decisions tbody tr")

        page.goto(f"{site.api.url}/audit")
        expect(rows).to_have_count(sum(one["overturned"] for one in overturned))
        page.get_by_label("All decisions").check()
        page.get_by_role("button", name="Filter").click()
        for _ in range(2):
            expect(rows).to_have_count(50)
            page.get_by_role("link", name="Older").click()
        expect(rows).to_have_count(20)
        for number in (69, 119):
            page.get_by_role("link", name="Newer").click()
            expect(rows.first).to_contain_text(f"{MARKUP}{number}")
        page.get_by_label("Ref or id").fill(record["ref"])
        page.get_by_role("button", name="Filter").click()
        expect(rows).to_have_count(1)
        rows.get_by_role("link").click()

        expect(page.locator(".summary")).to_have_text(record["summary"])
        expect(page.locator("#votes .tag")).to_have_text(list(record["votes"].values()))
        expect(page.locator("#neighbours .tag")).to_have_count(len(record["neighbours"]))
        expect(page.locator("#contributions .decider")).to_contain_text(
            f"{record['contributions']['log_odds']:+.2f}"
        )
        prior, posterior = (bar.bounding_box()["width"] for bar in page.locator("#surprise .bar").all()[:2])
        popular, label = record["surprisingly_popular"], page.locator("#surprise .tag").first.text_content()
        assert prior / posterior == pytest.approx(
            popular["prior"][label] / popular["posterior"][label], abs=0.02
        )
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

        page.get_by_role("link", name="Scorecard").click()
        expect(page.locator(".cards")).to_contain_text("120")
        page.locator(".rules tr", has_text="Verdict").get_by_role("link").click()
        expect(rows).to_have_count(sum("verdict" in one["overturned_by"] for one in overturned))
    assert (set(fetched), complaints) == ({"document"}, [])
