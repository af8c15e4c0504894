"""The report as people meet it: on a screen, on a phone and on paper."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import (
    LLAMAS,
    LONG_CLASSES,
    VIEWS,
    awkward_dataset,
    chromium,
    out_of_sight,
    run_together,
    show,
)
from tests.support import credit_rows
from tests.training.made_up import decisions_of, figures_of, noisy_votes, overturning
from truthserum.bundles.cascade import AskedVoter, StoredCascade
from truthserum.bundles.files import read_manifest
from truthserum.bundles.manifest import Referral
from truthserum.measures.cascade import CascadeFigures, PricedScore, PricedVoter
from truthserum.measures.figures import Estimate
from truthserum.measures.objective import Cost, Objective
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.evaluation import measure
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
from truthserum_training.report import render

pytestmark = pytest.mark.slow

CLASSES = {
    "long": LONG_CLASSES,
    "many": [f"customer_support_topic_{number}" for number in range(21)],
    "japanese": ["承認済みの申請", "承認待ちの申請", "却下された申請"],
}
COSTLY = Objective(costs=[Cost(true="a", decided="b", amount=5)])
JURORS = [f"gateway/eu-west-1/meta-llama/Llama-3.1-70B-Instruct-Turbo/temperature-0.{n}" for n in range(5)]


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def open_report(page):
    def opened(manifest, **changes):
        show(page, "wide")
        page.set_content(render("tickets", manifest.model_copy(update=changes), 3))

    return opened


def jury_with(labelled):
    """Five voters, from good to poor, and a true label for so many of 300 items."""
    votes, labels = noisy_votes(300, 5, 3)
    columns = {name: [LONG_CLASSES[vote] for vote in own] for name, own in zip(JURORS, votes.T, strict=True)}
    if labelled:
        columns["topic"] = [LONG_CLASSES[label] for label in labels[:labelled]] + [None] * (300 - labelled)
    dataset = prepare(Table.from_columns(columns), target="topic" if labelled else None, votes=JURORS)
    return fit(dataset, Options(panel="none")).bundle.manifest


@pytest.fixture(scope="module")
def jury():
    return jury_with(50)


def assert_all_in_sight(page):
    assert run_together(page) == []
    for view in VIEWS:
        # On a phone a table's rows become blocks with no heading, and a matrix scrolls past its names.
        movable = ".wide thead, .scroll" if view == "phone" else ".more"
        assert out_of_sight(page, view, movable) == [], view


@pytest.mark.parametrize("kind", CLASSES)
def test_the_report_shows_all_its_text_on_a_screen_a_phone_and_paper(page, open_report, kind):
    options = Options(panel="ucm", objective=Objective(name="balanced"))
    open_report(fit(awkward_dataset(210, CLASSES[kind]), options).bundle.manifest)
    assert "tickets:3" in page.locator("h1").inner_text()
    assert all(name in page.locator("body").inner_text() for name in [*LLAMAS, *CLASSES[kind][:3]])
    assert_all_in_sight(page)
    for view in ("wide", "phone"):
        show(page, view)
        for frame in page.locator(".scroll").all():
            scrolls = frame.evaluate("frame => frame.scrollWidth > frame.clientWidth")
            assert frame.locator(".more").is_visible() == scrolls
    assert page.locator(".more:visible").count()
    page.evaluate("document.querySelectorAll('.scroll').forEach(box => box.scrollLeft = 9999)")
    names = [name.bounding_box() for name in page.locator(".matrix tbody th:visible").all()]
    assert names
    assert all(0 <= box["x"] < box["x"] + box["width"] <= VIEWS["phone"][1] for box in names)


def test_a_jurys_report_leads_with_the_jury_and_its_contents_name_every_section(page, open_report, jury):
    open_report(jury)
    headings = page.locator("h2").all_inner_texts()
    assert headings[:3] == ["What to decide", "Contents", "The jury"]
    expect(page.locator("nav a")).to_have_text(headings[2:])
    for link in page.locator("a").all():
        expect(page.locator(link.get_attribute("href"))).to_have_text(link.inner_text())
    expect(page.locator("#questions")).to_contain_text(
        f"The best single voter is “{jury.figures.best_voter}”"
    )
    expect(page.locator("#questions")).to_contain_text("With 50 labelled rows")


def test_each_juror_has_an_interval_and_its_weight_in_the_verdict(page, open_report, jury):
    open_report(jury)
    rows = [page.locator(".jury tr", has_text=name).locator("td") for name in JURORS]
    for cells, voter in zip(rows, jury.figures.voters, strict=True):
        expect(cells.nth(1)).to_contain_text(f"{voter.scores.accuracy.low:.1%} to ")
    assert float(rows[0].nth(2).inner_text()) > 2 * float(rows[-1].nth(2).inner_text())
    assert_all_in_sight(page)
    show(page, "a4")
    assert rows[0].nth(3).bounding_box()["width"] > VIEWS["a4"][1] / 4
    show(page, "phone")
    weight, mistakes = (rows[0].nth(position).bounding_box() for position in (2, 3))
    assert mistakes["y"] >= weight["y"] + weight["height"]


def test_a_jury_with_no_true_labels_claims_nothing_that_was_not_measured(page, open_report):
    open_report(jury_with(0))
    expect(page.locator(".headline")).to_contain_text("no true labels")
    expect(page.locator(".jury thead")).to_contain_text("Estimated accuracy")
    expect(page.locator("nav a")).to_have_text(["The jury", "Guards", "Data and training"])
    assert page.inner_text("body").count("support") - page.inner_text("body").count("customer_support") == 1
    expect(page.locator("body")).not_to_contain_text("Reference set")
    assert_all_in_sight(page)


@pytest.mark.parametrize("measured", [True, False])
def test_score_is_plotted_against_price_for_each_voter_the_majority_and_the_cascade(
    page, open_report, jury, measured
):
    def point(score, cost):
        return {"score": Estimate(value=score, low=score - 0.01, high=score + 0.01), "cost": cost}

    points = {
        "The cascade": point(0.86, 0.3),
        "The whole jury": point(0.87, 1),
        "The jury's majority": point(0.83, 1),
        **{name: point(0.85 - 0.1 * at, 0.6 / 3**at) for at, name in enumerate(JURORS)},
    }
    figures = CascadeFigures(
        measured=measured,
        priced=True,
        rows=50,
        calls=2,
        served=PricedScore(**points["The cascade"]),
        whole_jury=PricedScore(**points["The whole jury"]),
        majority=PricedScore(**points["The jury's majority"]),
        voters=[PricedVoter(**points[name], name=name, asked=0.4) for name in JURORS],
    )
    voters = [AskedVoter(name=name, model=name, prompt_hash="", price=None, cost=1) for name in JURORS]
    open_report(jury, cascade=StoredCascade(voters=voters, limits=[1.0] * 5, figures=figures))
    expect(page.locator("nav a").first).to_have_text("Score against price")
    expect(page.locator("#questions")).to_contain_text("30% of the whole jury's")
    expect(page.locator("#prices thead")).to_contain_text("Accuracy" if measured else "Agreement")
    expect(page.locator("#prices tbody th")).to_have_text(list(points))
    dots = [page.locator(f'#price-plot g:has(> title:has-text("{name}:")) circle') for name in points]
    across, down = np.array([[float(dot.get_attribute(axis)) for dot in dots] for axis in ("cx", "cy")])
    scores, costs = np.array([(one["score"].value, one["cost"]) for one in points.values()]).T
    assert np.corrcoef(across, np.log(costs))[0, 1] > 0.999
    assert np.corrcoef(down, scores)[0, 1] < -0.999
    # The plot is 360 by 240, and its scale is no wider than the scores need.
    assert 0 <= across.min() < across.max() <= 360
    assert -240 <= down.min() < -200 < -40 < down.max() <= 0
    assert_all_in_sight(page)


@pytest.mark.parametrize("objective", [None, COSTLY])
def test_a_better_voters_dot_lies_further_right_across_the_fold(page, open_report, jury, objective):
    open_report(jury, figures=figures_of(*noisy_votes(200, 30, 2), objective=objective), jury=None)
    page.get_by_text("10 more").click()
    places = [dot.bounding_box()["x"] for dot in page.locator(".voters circle").all()]
    assert (len(places), places) == (30, sorted(places, reverse=True))


def test_costs_and_referral_are_accounted_for(page, open_report, jury):
    open_report(jury, figures=overturning(10, 20, objective=COSTLY))
    expect(page.locator("#trade-off")).to_contain_text("fixes 10 rows and breaks 20, yet its cost")
    votes, labels = noisy_votes(200, 5, 2)
    decisions = replace(decisions_of(votes, 2, policy="majority"), refer_below=0.5)
    figures = measure(decisions, labels, classes="ab", voters=JURORS, objective=COSTLY)
    open_report(jury, figures=figures, referral=Referral(max_error=0.2, smallest_confidence=0.5))
    expect(page.locator("#questions")).to_contain_text(
        f"cost per row is {figures.referral.score.value:.3f} on"
    )
    for label, name in enumerate("ab"):
        cells = page.locator(".referred tr", has=page.get_by_text(name, exact=True)).locator("td")
        expect(cells.nth(1)).to_contain_text(f"{(decisions.referred & (decisions.label == label)).sum()} ")


def test_calibration_shows_the_confidence_that_is_served_under_costs(page, open_report):
    costs = Objective(costs=[Cost(true="bad", decided="good", amount=5)])
    trained = fit(
        prepare(Table.from_rows(credit_rows(200)), target="risk"), Options(panel="ucm", objective=costs)
    )
    open_report(trained.bundle.manifest)
    rows = page.locator("section:has(#calibration) tbody tr").all_inner_texts()
    confidence, count, right = np.array([row.replace("%", "").split()[:3] for row in rows], dtype=float).T
    accuracy = 100 * trained.bundle.manifest.figures.served.accuracy.value
    # The likelier of two classes never has less than a half.
    assert confidence.min() < 50
    assert np.average(right, weights=count) == pytest.approx(accuracy, abs=0.1)
    assert np.average(confidence, weights=count) == pytest.approx(accuracy, abs=5)


def test_grades_are_not_described_as_a_list_of_costs(page, open_report, jury):
    distance = Objective(name="distance", costs=[Cost(true="a", decided="b", amount=2)])
    open_report(jury, figures=overturning(10, 2, objective=distance))
    expect(page.locator("#objective")).to_contain_text("the difference between the two grades")
    expect(page.locator("body")).not_to_contain_text("Any other mistake")


@pytest.mark.parametrize("version", [1, 2])
def test_a_bundle_of_an_earlier_format_makes_a_report(page, open_report, version):
    (folder,) = (Path(__file__).parents[2] / "stored" / f"bundle-{version}").glob("*/1")
    open_report(read_manifest(folder))
    expect(page.locator(".headline")).to_contain_text("60 rows")
    assert_all_in_sight(page)
