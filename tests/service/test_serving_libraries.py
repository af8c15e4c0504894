"""What the serving image can do. `tests/networks` serves images and encoded text from the same libraries."""

import subprocess

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.service.servers import in_process
from tests.service.serving_libraries import serving_environment
from tests.support import credit_rows, run, write_csv
from truthserum_training import TruthSerumClassifier

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return serving_environment(tmp_path_factory.mktemp("serving"))


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("kinds"), credit_rows(80)
    for number, row in enumerate(rows):
        votes = {f"judge_{judge}": row["risk"] if number % (3 + judge) else "good" for judge in range(3)}
        note = f"seen by a clerk, who found {number} things to be {row['risk']}"
        row |= {**votes, "note": note, "day": f"{1 + number % 28} March 2021", "chance": number % 9 / 10}
    data = write_csv(folder / "data.csv", rows)
    kinds = {
        "table": ["--target", "risk", "--votes", "judge_*", "--scores", "old:bad=chance", "--max-error", 0.3],
        "jury": ["--votes", "judge_*", "--ignore", "risk"],
    }
    for name, flags in kinds.items():
        run("train", data, "--name", name, "--models", folder, *flags)
    frame = pd.DataFrame(rows)
    own = TruthSerumClassifier(estimators=[("linear", LogisticRegression())])
    own.fit(frame[["age", "purpose"]], frame["risk"]).save("own", folder)
    return folder, rows[0]


def test_every_kind_of_bundle_is_served_explained_and_verified(python, every_kind, audit_url):
    models, row = every_kind
    with in_process(models, audit_url, python=python) as api:
        for name in ("table", "jury", "own"):
            (decision,) = api.decide([row], model=name, reasons=2)
            api.report([(decision["id"], "bad")]).raise_for_status()
            for path in (f"/audit/{decision['id']}", f"/models/{name}", f"/models/{name}/scorecard?by=age"):
                api.get(path).raise_for_status()
        for path in ("/audit", "/audit/scorecard", "/docs", "/openapi.json", "/metrics", "/v2/models/table"):
            api.get(path).raise_for_status()
    for command in (["verify"], ["checkpoint"], ["export", "--model", "own"], ["purge", "--ref", "nobody"]):
        audit = [python, "-m", "truthserum", "audit", *command, "--audit-url", audit_url]
        subprocess.run(audit, cwd=models, check=True)


def test_a_command_that_needs_more_says_so(python):
    shown = subprocess.run([python, "-m", "truthserum", "train", "--help"], capture_output=True, text=True)
    assert shown.returncode == 1
    assert "use the full image" in shown.stderr
    for library in ("sklearn", "scipy", "pyarrow"):
        assert subprocess.run([python, "-c", f"import {library}"], capture_output=True).returncode
