import pytest

from tests.browser import LLAMAS, LONG_CLASSES, VIEWS, awkward_dataset, chromium, out_of_sight
from truthserum.measures.objective import Objective
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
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
            # On a phone a table's rows become blocks with no heading, and a matrix scrolls past its names.
            movable = ".wide thead, .scroll" if view == "phone" else "[hidden]"
            assert out_of_sight(page, view, movable) == [], view
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": VIEWS["phone"][1], "height": 800})
        page.evaluate("document.querySelectorAll('.scroll').forEach(box => box.scrollLeft = 9999)")
        names = [name.bounding_box() for name in page.locator(".matrix tbody th:visible").all()]
        assert names
        assert all(0 <= box["x"] < box["x"] + box["width"] <= VIEWS["phone"][1] for box in names)
