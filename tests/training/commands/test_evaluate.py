"""`truthserum evaluate` and the report, on one small model that is really trained."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

from tests.training.made_up import figures_of, noisy_votes, overturning
from truthserum.bundles.repository import Repository
from truthserum.cli import main
from truthserum.measures.figures import Figures
from truthserum.rules.guard import DISABLED, Guard
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.evaluation import headline
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
from truthserum_training.report import render

SCRIPT = '"><script>alert(1)</script>'


@pytest.fixture(scope="module")
def bundle():
    """Class 7 is far to the right of class -1."""
    side = np.arange(60) % 2
    columns = {
        "x": 10 * side + np.random.default_rng(0).normal(size=60),
        SCRIPT: ["same"] * 60,
        "y": np.where(side, "7", "-1").tolist(),
    }
    return fit(prepare(Table.from_columns(columns), target="y"), Options(panel="ucm")).bundle


@pytest.fixture
def evaluate(bundle, tmp_path):
    Repository(tmp_path).publish("toy", bundle)

    def run(text, *flags):
        (tmp_path / "rows.csv").write_text(text)
        command = ["evaluate", str(tmp_path / "rows.csv"), "--model", "toy", "--models", str(tmp_path)]
        return CliRunner().invoke(main, [*command, *flags], catch_exceptions=False)

    return run


class Page(HTMLParser):
    def __init__(self, manifest, name="toy", **changes):
        super().__init__()
        self.tags, self.attributes, self.links, self.text = set(), set(), [], ""
        self.feed(render(name, manifest.model_copy(update=changes)))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))
        self.links += [value for name, value in attributes if name == "href"]

    def handle_data(self, text):
        self.text += f" {text}"


def test_the_table_and_the_json_hold_the_same_figures(evaluate):
    rows = "y,x\n-1,0\n7.0,10\n 7 ,9\n7,1\n"
    figures = Figures.model_validate_json(evaluate(rows, "--json").stdout)
    assert figures.confusion.counts == [[1, 0], [1, 2]]
    printed = evaluate(rows)
    assert printed.stdout.splitlines()[0] == headline(figures)
    assert f"Oracle bound (some voter is right): {figures.oracle.value:.1%}" in printed.stdout
    assert printed.stderr == ""


def test_blank_targets_are_skipped_and_unseen_labels_are_wrong(evaluate):
    result = evaluate("x,y\n0,-1\n10,7\n10,40\n0,\n0,NA\n", "--json")
    figures = json.loads(result.stdout)
    assert (figures["rows"], figures["unseen_rows"]) == (3, 1)
    assert figures["rules"]["verdict"]["accuracy"]["value"] == pytest.approx(2 / 3)
    assert "2 of 5 rows have a blank target" in result.stderr
    assert "1 of 3 rows have a label not seen in training ('40')" in result.stderr


def test_the_labels_may_be_in_another_column(evaluate):
    assert "accuracy of 100.0%" in evaluate("x,truth\n10,7\n", "--target", "truth").stdout


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("x,z\n1,7\n", "There is no column 'y'"),
        ("z,y\n1,7\n", "needs the column 'x'"),
        ("x,y\n1,\n2,\n", "is blank in every row"),
        ("x,y\n1,cat\n2,dog\n", "are none of the model's classes"),
        ("x,y\n1,\n2,7\nten,7\n", "Line 4 of"),
    ],
)
def test_a_file_that_cannot_be_measured_is_refused_with_the_cause(evaluate, rows, cause):
    result = evaluate(rows)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_the_report_opens_with_the_headline_and_gives_the_facts_of_training(bundle):
    sampled = bundle.manifest.voters[0].model_copy(update={"sampled": True, "rows": 5000})
    figures = overturning(20, 2)
    page = Page(
        bundle.manifest,
        figures=figures,
        guards={"ucm": DISABLED, "dmts": Guard(0.25, 0.1)},
        voters=[sampled],
        notices=["Mind the gap."],
        duplicate_share=0.125,
    )
    assert f"truthserum report {headline(figures)}" in page.text
    for fact in [
        "The verdict 22 20 2 +14.75",
        "UCM Disabled.",
        "DMTS Enabled where the majority leads by at most 25.0%",
        "knn learned from a sample of 5,000 rows",
        "Mind the gap.",
        "12.5% repeat",
        "Number 1 x",
        "Left out, as it is constant",
    ]:
        assert fact in page.text


def test_the_report_loads_nothing_and_users_words_stay_text(bundle):
    votes, labels = noisy_votes(50, 3, 2)
    figures = figures_of(
        votes, labels, classes=[SCRIPT, "$x$ {{ 6 * 7 }}"], voters=[SCRIPT, "<img>", "&amp;"]
    )
    page = Page(bundle.manifest, SCRIPT, figures=figures, notices=[SCRIPT])
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert "src" not in page.attributes
    assert {link[0] for link in page.links} == {"#"}
    assert all(word in page.text for word in [SCRIPT, "$x$ {{ 6 * 7 }}", "<img>", "&amp;"])


@pytest.mark.slow
def test_a_report_of_many_voters_and_classes_folds_the_rest_away(bundle):
    votes, labels = noisy_votes(150, 200, 120, abstaining=0.9)
    votes[:, 0] = -1
    page = Page(bundle.manifest, figures=figures_of(votes, labels, classes=list(map(str, range(120)))))
    assert all(words in page.text for words in ["180 more", "(all others)", "The best 20 are shown"])


@pytest.mark.parametrize("vote", [0, -1])
def test_one_row_and_one_voter_make_a_report(bundle, vote):
    assert "on this row" in Page(bundle.manifest, figures=figures_of([[vote]], [0])).text


def test_a_model_with_no_true_labels_claims_nothing(bundle):
    page = Page(bundle.manifest, figures=None)
    assert "trained with no true labels" in page.text
    assert "svg" not in page.tags


def test_groups_are_compared_by_a_column_that_the_model_does_not_use(evaluate):
    rows = "x,y,region\n10,7,north\n10,7,north\n10,7,south\n0,7,south\n0,other,south\n0,-1,south\n"
    [by_region] = json.loads(evaluate(rows, "--by", "Region", "--json").stdout)["by"]
    assert [group["error"]["value"] for group in by_region["groups"]] == [0, 0.5]
    text = evaluate(rows, "--by", "region", "--by", "x").stdout
    assert "The lowest share (south) over the highest (north) is 0.25 (" in text
    assert "By 'x'" in text
    assert "the nearest name is 'region'" in evaluate(rows, "--by", "regoin").stderr
