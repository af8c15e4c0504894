"""A rule is its file in the core, its fitter in training and one entry, as a toy one shows."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import truthserum
import truthserum_training
from tests.service.servers import applications, in_process
from tests.support import credit_rows, write_csv

RULE = """
from dataclasses import dataclass

from truthserum.rules.definition import Definition
from truthserum.rules.proposal import best_scoring


@dataclass
class Answer:
    label: str
    proposed: str
    lift: float


DEFINITION = Definition(
    title="The underdog rule",
    observe=lambda count, graphs: count.posterior / graphs.panel["class_shares"],
    propose=lambda count, lifts: best_scoring(lifts, count.majority),
    evidence=lambda count, lifts: lifts,
    answer=Answer,
    details=lambda count, lifts, classes: [lifts.max(axis=1).tolist()],
    because=lambda answer: f"it got {answer.lift:.1f} times its share",
)
"""

FITTER = """
import numpy as np

from truthserum_training.export.builder import floats
from truthserum_training.rules.fitter import FittedRule

NEEDS_LABELS = True


class ClassShares(FittedRule):
    def __init__(self, examples):
        self.shares = (np.bincount(examples.labels, minlength=2) + 1) / (len(examples.labels) + 2)

    def held_out(self, votes):
        return votes.count.posterior / self.shares

    def export(self, panel, features):
        panel.output("class_shares", panel.op("Identity", floats(self.shares)), np.float32, [2])


fit = ClassShares
"""


def source_with_the_toy_rule(folder):
    for package, text in ((truthserum, RULE), (truthserum_training, FITTER)):
        copy = shutil.copytree(Path(package.__file__).parent, folder / package.__name__)
        (copy / "rules" / "underdog.py").write_text(text)
    table = folder / "truthserum" / "rules" / "__init__.py"
    first = "    surprisingly_popular: Annotated["
    entry = "    underdog: Annotated[_underdog.Answer | None, _underdog.DEFINITION] = None\n"
    text = table.read_text().replace(first, entry + first)
    table.write_text(
        text.replace("@dataclass", "from truthserum.rules import underdog as _underdog\n@dataclass")
    )
    paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(paths)}


@pytest.mark.slow
def test_a_toy_rule_is_trained_served_and_explained_beside_what_was_stored_without_it(
    models_dir, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    models, audit_url = shutil.copytree(models_dir, tmp_path / "models"), f"sqlite:///{tmp_path}/audit.db"
    rows, truths = applications(600)
    with in_process(models, audit_url) as api:
        earlier = api.read(f"/explain/{api.decide(rows)[0]['id']}")
    environment = source_with_the_toy_rule(tmp_path / "source")

    def command(line):
        arguments = [sys.executable, "-m", "truthserum", *line.split()]
        return subprocess.check_output(arguments, env=os.environ | environment, text=True)

    write_csv(tmp_path / "loans.csv", credit_rows(200))
    printed = command("train loans.csv --target risk --name toy --panel ucm --as-published --policy underdog")
    assert "The underdog rule has an accuracy of" in printed
    decided = list(csv.DictReader(io.StringIO(command("predict loans.csv --model toy"))))
    assert all(row["label"] == row["underdog_proposed"] for row in decided)
    with in_process(models, audit_url, environment=environment) as api:
        decisions = api.decide(rows, model="toy")
        api.report(zip((decision["id"] for decision in decisions), truths, strict=True))
        record, *_ = api.records(model="toy", overturned_by="underdog")
        assert f"it got {record['underdog']['lift']:.1f} times its share" in record["summary"]
        assert "underdog" in record["contributions"]["rules"]
        assert "underdog" in api.read("/models/toy/scorecard")["versions"][0]["total"]["rules"]
        assert "Underdog" in api.get(f"/audit/{record['id']}").text
        assert api.decide(rows, model="credit")[0]["verdict"] == earlier["verdict"]
        assert api.read(f"/explain/{earlier['id']}") == earlier | {"underdog": None}
