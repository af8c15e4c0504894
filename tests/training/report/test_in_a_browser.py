import pytest

from tests.browser import LLAMAS, LONG_CLASSES, VIEWS, awkward_dataset, chromium, out_of_sight
from truthserum.measures.objective import Objective
from truthserum_training.fitting.pipeline import fit
from truthserum_training.options import Options
from truthserum_training.report import render

CLASSES = {
    "long": LONG_CLASSES,
    "many": [f"customer_support_topic_{number}" for number in range(21)],
    "japanese": ["承認済みの申請", "承認待ちの申請", "却下された申請"],
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", CLASSES)
def test_the_report_shows_all_its_text_on_a_screen_a_phone_and_paper(kind):
    options = Options(panel="ucm", objective=Objective(name="balanced"))
    manifest = fit(awkward_dataset(210, CLASSES[kind]), options).bundle.manifest
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(render("tickets", manifest, 3))
        assert "tickets:3" in page.locator("h1").inner_text()
        assert all(name in page.locator("body").inner_text() for name in [*LLAMAS, *CLASSES[kind][:3]])
        for view in VIEWS:
            assert out_of_sight(page, view) == [], view
