"""Reviewing, and then reading the scorecard, in a browser."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import LLAMAS, awkward_dataset, awkward_rows, chromium, out_of_sight
from tests.service.servers import applications, in_thread
from tests.support import publish
from truthserum_service.access import parse_keys
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

pytestmark = pytest.mark.slow

SECRET = "reviewer-secret-0123456789"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def site(browser, referring_models, audit_url):
    with in_thread(referring_models, audit_url, api_keys=parse_keys(f"desk:predict+audit:{SECRET}")) as api:
        api.headers["X-API-Key"] = SECRET
        rows = [
            row | {"note": MARKUP, "region": "north" if row["age"] % 2 else "south"}
            for row in applications(60)[0]
        ]
        made = api.decide(rows, refs=[f"loan-{number}" for number in range(60)])
        contexts = [
            browser.new_context(base_url=api.url, http_credentials={"username": "Ann", "password": SECRET})
            for _ in range(2)
        ]
        first, second = (context.new_page() for context in contexts)
        yield SimpleNamespace(api=api, by_ref={one["ref"]: one for one in made}, page=first, other=second)
        for context in contexts:
            context.close()


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_person_labels_skips_and_undoes_by_keyboard_while_another_gets_other_items(site):
    page, other, complaints = site.page, site.other, []
    page.on("console", lambda message: complaints.append(message.text))
    left = sum(one["referred"] for one in site.by_ref.values())
    page.goto("/audit")
    page.get_by_role("link", name="Review").click()
    other.goto("/audit/review")
    first, theirs = page.inner_text("#ref"), other.inner_text("#ref")
    decision = site.by_ref[first]
    assert first != theirs
    expect(page.locator("#progress")).to_contain_text(f"{left} referred decisions left")
    expect(page.locator("#item")).to_contain_text(MARKUP)
    # Each label is named once, on its button, so nothing shows which the model gave.
    assert [page.inner_text("main").count(label) for label in ("bad", "good")] == [1, 1]

    press(page, "1")
    expect(page.locator("#last")).to_contain_text("agreed" if decision["label"] == "bad" else "said “good”")
    expect(page.locator("#progress")).to_contain_text(f"{left - 1} referred")
    assert page.inner_text("#ref") not in (first, theirs)
    press(page, "u")
    assert page.inner_text("#ref") == first
    press(page, "s")
    assert page.inner_text("#ref") != first
    expect(page.locator("#last")).not_to_contain_text("model")
    press(page, "u")
    assert page.inner_text("#ref") == first
    page.get_by_label("Your name").fill("Zoë s1")
    press(page, "Enter")
    page.get_by_role("button", name="good").click()

    page.get_by_role("link", name="The model").click()
    expect(page.locator("#history")).to_contain_text("by Zoë s1 with the key desk, on referral")
    page.get_by_role("button", name="bad").click()
    expect(page.get_by_role("button", name="bad")).to_have_attribute("aria-pressed", "true")
    history = site.api.read(f"/explain/{decision['id']}")["outcome_history"]
    assert [one["label"] for one in history] == ["bad", None, "good", "bad"]
    assert complaints == []


def test_another_sites_form_gives_no_outcome(site):
    site.page.goto("/audit/review")
    id = site.by_ref[site.page.inner_text("#ref")]["id"]
    site.page.goto(f"{site.api.url.replace('127.0.0.1', 'localhost')}/health/live")
    button = '<button name="label" value="bad">Win</button>'
    site.page.set_content(f'<form method="post" action="{site.api.url}/audit/{id}">{button}</form>')
    with site.page.expect_response(lambda response: response.request.method == "POST") as sent:
        site.page.click("button")
    assert (sent.value.status, site.api.read(f"/explain/{id}")["outcome"]) == (403, None)


def test_the_scorecard_says_what_it_lacks_and_keeps_its_filters(site):
    page, api = site.page, site.api
    api.report((one["id"], "good") for one in site.by_ref.values() if one["referred"])
    page.goto("/audit/scorecard?since=2020-05-06T09:30:15%2B02:00&until=2999-01-01&by=regoin&period=hour")
    expect(page.locator(".empty")).to_contain_text("No recorded input has the key 'regoin'")
    page.get_by_label("Groups of").fill("region")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".cards")).to_contain_text("Cannot tell")
    expect(page.locator(".reason")).to_contain_text("unreferred decisions")
    page.emulate_media(media="print")
    assert "from 2020-05-06 07:30:15 before 2999-01-01 00:00:00" in page.inner_text("main")

    api.report((one["id"], one["label"]) for one in api.read("/review")["decisions"])
    page.reload()
    expect(page.locator(".promise")).to_contain_text("At most 10.0% of the unreferred decisions")
    expect(page.locator(".differences tbody th")).to_have_text(["south less north"])
    api.decide([row | {"savings": 1e7} for row in applications(1)[0]])
    page.goto(f"/audit/scorecard?since={api.records(all=True)[0]['time']}")
    expect(page.locator(".periods")).to_contain_text("Too few to tell")


def test_on_a_phone_an_item_is_whole_and_its_votes_are_hidden(browser, sqlite_url, tmp_path):
    publish(fit(awkward_dataset(60), Options(panel="ucm")).bundle, tmp_path / "models", "tickets")
    with in_thread(tmp_path / "models", sqlite_url) as api, browser.new_context() as context:
        (row,) = awkward_rows(1)
        truth = row.pop("topic")
        (decision,) = api.decide([row | {"mail": "words " * 500}])
        page = context.new_page()
        page.goto(f"{api.url}/audit/review")
        assert out_of_sight(page, "phone") == []
        assert not any(voter in page.content() for voter in LLAMAS)
        expect(page.get_by_role("button", name=truth)).to_be_in_viewport()
        page.get_by_role("button", name="Skip").click()
        expect(page.locator(".empty")).to_have_text("Nothing is left for you to label.")
        page.get_by_role("button", name="Show 1 skipped").click()
        page.get_by_role("button", name=truth).click()
        expect(page.locator("#progress")).to_contain_text("1 spot check done")
        assert api.read(f"/explain/{decision['id']}")["outcome"] == truth
