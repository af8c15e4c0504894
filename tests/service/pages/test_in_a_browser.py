"""The pages as people meet them: with long names, on a phone, in print, and with no internet."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import LLAMAS, VIEWS, awkward_dataset, awkward_rows, chromium, out_of_sight, run_together
from tests.cascades import HARD, VOTERS, usual_answer
from tests.service.servers import in_thread
from tests.stand_in import StandIn
from tests.support import publish
from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum.tables import Table
from truthserum_service.access import parse_keys
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

pytestmark = pytest.mark.slow

AUDITOR, SHOP = "auditor-secret-0123456789", "shop-secret-0123456789"
LONG_REF = "support-ticket/2026/emea/enterprise/priority-high/"
LONG_TEXT = "words " * 500 + "the end"
HIDDEN = {"wide": "[hidden]", "phone": ".wide thead", "a4": "header, form, .pager"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory, module_audit_url):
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
    with in_thread(root, module_audit_url, api_keys=keys) as api:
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
        assert out_of_sight(page, view, HIDDEN[view]) == [], address
        assert run_together(page) == [], address


def test_a_decision_shows_its_reasons_its_voters_probabilities_and_its_input_as_sent(site, page):
    id = site.decisions[0]["id"]
    record, reasons = site.api.read(f"/explain/{id}"), site.api.read(f"/explain/{id}/reasons")["reasons"]
    page.goto(f"/audit/{id}")
    expect(page.locator("#reasons tbody th")).to_contain_text([reason["column"] for reason in reasons])
    shares = [f"{own[record['label']]:.0%}" for own in record["probabilities"].values()]
    expect(page.locator("#votes tbody td:nth-child(3)")).to_have_text(shares)
    expect(page.locator("#input")).to_contain_text('["承認"]')
    assert "the end" not in page.locator("#input").inner_text()
    page.emulate_media(media="print")
    assert "the end" in page.locator("#input").inner_text()
    page.emulate_media(media="screen")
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


def test_a_ref_is_found_from_a_tab_whose_filters_would_hide_it(site, page):
    page.goto("/audit?referred=true&has_outcome=false")
    page.get_by_label("Ref or id").fill(site.decisions[1]["ref"])
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("#decisions tbody td:nth-child(2)")).to_have_text([site.decisions[1]["ref"]])
    expect(page.get_by_role("status")).to_contain_text("cleared")


def test_a_links_filters_outlast_the_form_and_are_printed(site, page):
    page.goto("/audit?all=true&model=tickets&max_confidence=0.9&limit=7&since=2020-01-02T05:30:15%2B02:00")
    page.get_by_role("button", name="Filter").click()
    page.emulate_media(media="print")
    expect(page.locator("#filters")).to_be_visible()
    expect(page.locator("#filters")).to_contain_text(
        "Model: tickets. From: 2020-01-02 03:30:15. Confidence up to: 0.9."
    )
    expect(page.locator("#decisions tbody tr")).to_have_count(7)


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/audit?model=tickets&since=May", 422, "“since” cannot be read"),
        ("/audit/scorecard?model=tickets&since=May", 422, "“since” cannot be read"),
        ("/audit/scorecard?model=tikets", 404, "no model 'tikets'"),
    ],
)
def test_a_mistake_in_a_link_leaves_the_form_and_the_other_filters(page, address, status, cause):
    assert page.goto(f"{address}&version=1").status == status
    expect(page.get_by_role("alert")).to_contain_text(cause)
    expect(page.get_by_label("Version")).to_have_value("1")
    page.get_by_label("Model").select_option("tickets")
    with page.expect_navigation() as navigation:
        page.locator("form button").click()
    assert navigation.value.status == 200


def test_a_stray_group_sets_no_ratio_and_no_difference(site, page):
    rows = [row | {"region": ("north", "south")[at % 2]} for at, row in enumerate(site.rows[1:61])]
    made = site.api.decide([*rows, site.rows[1]], model="tickets")
    site.api.report((one["id"], one["label"]) for one in made).raise_for_status()
    since = site.api.read(f"/explain/{made[0]['id']}")["time"]
    page.goto(f"/audit/scorecard?by=region&since={since}")
    expect(page.locator(".groups tbody th")).to_have_text(["north", "south", "(blank)"])
    expect(page.locator(".differences tbody th")).to_have_text(["south less north"])
    ratios = page.get_by_text("The lowest share").all_inner_texts()
    assert ratios
    assert not any("blank" in ratio for ratio in ratios)
    expect(page.locator(".rules thead")).to_contain_text("Would overturn")


def test_a_jurys_decision_shows_who_was_asked_and_no_neighbours(
    browser, cascade_models, sqlite_url, tmp_path
):
    with StandIn(usual_answer) as models, browser.new_context() as context:
        jury = JuryFile.read(models.jury_file(tmp_path / "jury.toml", VOTERS))
        with in_thread(cascade_models, sqlite_url, juries={"judge": jury}) as api:
            (decision,) = api.decide([HARD])
            page = context.new_page()
            page.goto(f"{api.url}/audit/{decision['id']}")
        expect(page.locator("#calls tbody th")).to_have_text(decision["asked"])
        expect(page.locator("#votes").get_by_text("not asked")).to_have_count(2)
        expect(page.locator("#neighbours")).to_have_count(0)
        for view, hidden in HIDDEN.items():
            assert out_of_sight(page, view, hidden) == [], view


def test_a_jury_with_no_true_labels_shows_no_probability(browser, sqlite_url, tmp_path):
    votes = [{name: row[name] for name in LLAMAS} for row in awkward_rows(60)]
    bundle = fit(prepare(Table.from_rows(votes), target=None, votes=LLAMAS), Options(panel="none")).bundle
    publish(bundle, tmp_path / "models", "jury")
    with in_thread(tmp_path / "models", sqlite_url) as api, browser.new_context() as context:
        (decision,) = api.decide(votes[:1])
        page = context.new_page()
        page.goto(f"{api.url}/audit/{decision['id']}")
        expect(page.locator("#support")).to_contain_text(f"support of {decision['support']:.0%}")
        expect(page.locator("section:has(#reasons)")).to_contain_text("not calibrated")
        expect(page.locator("main")).not_to_contain_text(re.compile(r"[Pp]robability \d|None"))
        assert run_together(page) == []
        page.goto(f"{api.url}/audit?all=true&max_confidence=1")
        expect(page.locator(".empty")).to_contain_text("only a support")


def test_one_long_ref_leaves_the_other_columns_their_room(site, page):
    site.api.decide(site.rows[1:2], model="tickets", refs=["x" * 200])
    page.goto("/audit?all=true")
    time, ref = (page.locator(f"#decisions tbody {cell}").first.bounding_box() for cell in ("th a", "td"))
    assert time["height"] < 25
    assert ref["width"] < page.viewport_size["width"] / 4


def test_a_shared_page_leads_to_its_json_and_says_whether_the_decision_was_wrong(site, page):
    wrong = next(one for one in site.api.records(all=True) if one["outcome"] not in (None, one["label"]))
    page.goto(f"/audit/{wrong['id']}")
    expect(page.locator("main")).to_contain_text(f"true label {wrong['outcome']} (the decision was wrong)")
    # Playwright would answer any challenge with its password, where a browser answers only this kind.
    for accept, challenge in [("text/html", 'Basic realm="truthserum"'), ("*/*", "Bearer")]:
        refused = site.api.get(f"/explain/{wrong['id']}", headers={"X-API-Key": "", "Accept": accept})
        assert refused.headers["www-authenticate"] == challenge
    page.get_by_role("link", name="JSON").click()
    expect(page.locator("body")).to_contain_text(f'"id":"{wrong["id"]}"')


def test_plain_votes_show_their_support_and_an_item_without_votes_says_so(site, page):
    items = [
        {
            "ref": ref,
            "votes": [{"voter": voter, "vote": vote} for voter, vote in zip("abc", votes, strict=True)],
        }
        for ref, votes in [("split", ["yes", "yes", "no"]), ("silent", [None] * 3)]
    ]
    reply = site.api.post("/aggregate", json={"labels": ["yes", "no"], "items": items})
    split, silent = reply.raise_for_status().json()["decisions"]
    page.goto("/audit?all=true")
    rows = page.locator("#decisions tbody tr")
    expect(rows.filter(has_text="split")).to_contain_text(f"support {split['support']:.0%}")
    expect(rows.filter(has_text="silent")).to_contain_text("nobody voted")
    page.goto(f"/audit/{split['id']}")
    expect(page.locator("#support")).to_contain_text("is not a probability")
    expect(page.locator("main")).not_to_contain_text(re.compile("Belief|guard|training"))
    page.goto(f"/audit/{silent['id']}")
    expect(page.locator("h1")).to_contain_text("with no votes, and referred to a person")
    expect(page.locator("main")).not_to_contain_text(re.compile("majority|not sure"))


def test_a_row_with_no_basis_shows_why_it_was_referred(site, page):
    column = next(iter(site.rows[1]))
    (decision,) = site.api.decide([site.rows[1] | {column: 1e12}], model="tickets")
    page.goto(f"/audit/{decision['id']}")
    expect(page.locator(".summary")).to_contain_text("no basis for this row")
    expect(page.locator("#warnings")).to_contain_text(f"{column}: It lies far beyond")


def test_the_scorecard_opens_on_a_model_with_decisions_and_names_every_shifted_column(page):
    page.goto("/audit/scorecard")
    expect(page.locator("h1")).to_have_text("Scorecard of tickets")
    expect(page.locator(".drift tr", has_text="minutes_since").filter(has_text="shifted")).to_have_count(6)
    expect(page.locator(".cards")).to_contain_text("error on the rest")


def test_a_key_without_the_audit_scope_is_asked_for_again(site):
    with site.browser.new_context(http_credentials={"username": "", "password": SHOP}) as context:
        response = context.request.get(f"{site.api.url}/audit")
        assert (response.status, response.headers["www-authenticate"]) == (401, 'Basic realm="truthserum"')


@pytest.mark.parametrize("tried_first", [False, True])
def test_a_first_request_works_from_the_docs_with_a_key_and_no_internet(site, tried_first):
    def try_it_out():
        page.locator("[data-path='/predict']").click()
        page.get_by_role("button", name="Try it out").click()

    def execute():
        with page.expect_response("**/predict") as answer:
            page.get_by_role("button", name="Execute").click()
        return answer.value.status

    with site.browser.new_context() as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{site.api.url}/docs")
        if tried_first:
            try_it_out()
            assert execute() == 401
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").first.fill(SHOP)
        with page.expect_response("**/openapi.json"):
            page.get_by_role("button", name="Apply credentials").first.click()
        page.get_by_role("button", name="Close").first.click()
        if not tried_first:
            try_it_out()
        expect(page.locator(".body-param__text")).to_have_value(re.compile("minutes_since"))
        assert execute() == 200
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
