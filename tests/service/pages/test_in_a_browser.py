"""The pages as people meet them: with long names, on a phone, in print, and with no internet."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import LLAMAS, VIEWS, awkward_dataset, awkward_rows, chromium, out_of_sight
from tests.service.servers import in_thread
from tests.support import publish
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum_service.access import parse_keys
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

pytestmark = pytest.mark.slow

AUDITOR, SHOP = "auditor-secret-0123456789", "shop-secret-0123456789"
LONG_REF = "support-ticket/2026/emea/enterprise/priority-high/"
LONG_TEXT = "words " * 500 + "the end"


@pytest.fixture(scope="module")
def site(tmp_path_factory, module_audit_url):
    """Two models, of which the second has decisions, on rows whose six numbers have all shifted."""
    root, bundle = tmp_path_factory.mktemp("models"), fit(awkward_dataset(150), Options(panel="ucm")).bundle
    referral = Referral(max_error=0.1, smallest_confidence=0.6)
    for name in ("idle", "tickets"):
        publish(
            Bundle.of(bundle.manifest.model_copy(update={"referral": referral}), bundle.files), root, name
        )
    rows = awkward_rows(120, seed=1)
    truths = [row.pop("topic") for row in rows]
    rows = [
        {name: cell * 4 if isinstance(cell, float) else cell for name, cell in row.items()} for row in rows
    ]
    rows[0] |= {"tags": ["承認"], "mail": LONG_TEXT}
    keys = parse_keys(f"auditor:predict+audit:{AUDITOR} shop:predict:{SHOP}")
    with in_thread(root, module_audit_url, api_keys=keys) as api, chromium() as browser:
        api.headers["X-API-Key"] = AUDITOR
        decisions = api.decide(rows, model="tickets", refs=[f"{LONG_REF}{number}" for number in range(120)])
        api.report(zip((one["id"] for one in decisions[:60]), truths, strict=False)).raise_for_status()
        yield SimpleNamespace(api=api, browser=browser, rows=rows, decisions=decisions)


@pytest.fixture
def page(site):
    credentials = {"username": "", "password": AUDITOR}
    with site.browser.new_context(base_url=site.api.url, http_credentials=credentials) as context:
        yield context.new_page()


@pytest.mark.parametrize("view", VIEWS)
def test_every_text_is_whole_and_in_sight(site, page, view):
    for address in (
        "/audit?all=true",
        f"/audit/{site.decisions[0]['id']}",
        f"/audit/scorecard?by={LLAMAS[0]}",
    ):
        page.goto(address)
        hidden = {"wide": "[hidden]", "phone": ".wide thead", "a4": "header, form, .pager"}[view]
        assert out_of_sight(page, view, hidden) == [], address


def test_a_decision_shows_its_reasons_its_voters_probabilities_and_its_input_as_sent(site, page):
    id = site.decisions[0]["id"]
    record, reasons = site.api.read(f"/explain/{id}"), site.api.read(f"/explain/{id}/reasons")["reasons"]
    page.goto(f"/audit/{id}")
    expect(page.locator("#reasons tbody th")).to_contain_text([reason["column"] for reason in reasons])
    shares = [f"{own[record['label']]:.0%}" for own in record["probabilities"].values()]
    expect(page.locator("#votes tbody td:nth-child(3)")).to_have_text(shares)
    expect(page.locator("#input")).to_contain_text('["承認"]')
    assert "the end" not in page.locator("#input").inner_text()
    page.locator("#input summary").click()
    assert "the end" in page.locator("#input").inner_text()


def test_a_search_finds_every_decision_of_a_ref_or_the_one_with_an_id(site, page):
    overturned, plain = (
        next(
            row
            for row, one in zip(site.rows, site.decisions, strict=True)
            if bool(one["overturned_by"]) == wanted
        )
        for wanted in (True, False)
    )
    ids = [one["id"] for one in site.api.decide([overturned, plain], model="tickets", refs=["twice"] * 2)]
    for pasted, found in [
        ("twice", "#decisions tbody tr"),
        (" twice ", "#decisions tbody tr"),
        (f" {ids[1]}", "h1 *"),
    ]:
        page.goto("/?utm_source=mail")
        page.get_by_label("Ref or id").fill(pasted)
        page.get_by_role("button", name="Filter").click()
        expect(page.locator(found)).to_have_count(2)
    assert page.url.endswith(ids[1])


def test_referred_decisions_that_await_an_outcome_are_listed(site, page):
    waiting = site.api.records(referred=True, has_outcome=False)
    assert page.goto("/audit?utm_source=mail").status == 200
    page.get_by_role("link", name="Referred").click()
    assert waiting
    expect(page.locator("#decisions tbody td:nth-child(2)")).to_have_text(
        [one["ref"] for one in waiting[:50]]
    )


def test_the_scorecard_opens_on_a_model_with_decisions_and_names_every_shifted_column(page):
    page.goto("/audit/scorecard")
    expect(page.locator("h1")).to_have_text("Scorecard of tickets")
    expect(page.locator(".drift tr", has_text="minutes_since").filter(has_text="shifted")).to_have_count(6)
    expect(page.locator(".cards")).to_contain_text("error on the rest")


def test_a_key_without_the_audit_scope_is_asked_for_again(site):
    with site.browser.new_context(http_credentials={"username": "", "password": SHOP}) as context:
        response = context.request.get(f"{site.api.url}/audit")
        assert (response.status, response.headers["www-authenticate"]) == (401, 'Basic realm="truthserum"')


def test_a_first_request_works_from_the_docs_with_a_key_and_no_internet(site):
    with site.browser.new_context() as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{site.api.url}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").first.fill(SHOP)
        with page.expect_response("**/openapi.json"):
            page.get_by_role("button", name="Apply credentials").first.click()
        page.get_by_role("button", name="Close").first.click()
        page.locator("[data-path='/predict']").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response("**/predict") as answer:
            page.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200
        assert all(address.startswith((site.api.url, "data:")) for address in asked)


def test_a_form_is_let_through_from_the_servers_own_page_alone(site, page):
    def status_of_form():
        with page.expect_response(lambda response: response.request.method == "POST") as sent:
            page.evaluate(
                """action => {
                    const form = Object.assign(document.createElement("form"), {method: "post", action});
                    document.body.appendChild(form).submit();
                }""",
                f"{site.api.url}/audit",
            )
        page.wait_for_load_state()
        return sent.value.status, sent.value.request.headers["origin"]

    page.goto("/audit")
    # The route takes no POST, which only a request that was let through is told.
    assert status_of_form() == (405, site.api.url)
    page = page.context.new_page()
    page.goto(f"{site.api.url.replace('127.0.0.1', 'localhost')}/health/live")
    assert status_of_form()[0] == 403
