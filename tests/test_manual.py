"""The README's examples run as they are printed, and the manual's links lead somewhere."""

import json
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.servers import Api, in_process
from tests.support import credit_rows, run, write_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def assert_alike(found, shown):
    if isinstance(shown, dict):
        assert list(found) == list(shown)
        for key in shown.keys() - {"id"}:
            assert_alike(found[key], shown[key])
    else:
        # The voters are fitted afresh, and a network's weights vary a little with the processor.
        assert found == (pytest.approx(shown, abs=0.1) if isinstance(shown, float) else shown)


@pytest.mark.slow
def test_the_demo_answers_the_readmes_request_as_shown(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    request = json.loads(shlex.split(examples("README.md", "sh")[2])[-1])
    (shown,) = json.loads(examples("README.md", "json")[0])["decisions"]
    command = [sys.executable, "-u", "-m", "truthserum", "demo", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            to_paste = next(shlex.split(line) for line in demo.stdout if line.startswith("  curl"))
            with Api(to_paste[1].removesuffix("/predict")) as api:
                assert api.records()[0]["outcome"] in ("fast", "slow")
                assert api.decide(**json.loads(to_paste[-1]))[0]["overturned"]
                (decision,) = api.decide(**request)
                assert_alike(decision, shown)
                outcome, pin = examples("README.md", "sh")[3].replace("\\\n", "").splitlines()
                body = json.loads(shlex.split(outcome.replace(shown["id"], decision["id"]))[-1])
                assert api.post("/outcomes", json=body).json()["recorded"] == 1
                assert "is pinned" in run(*pin.split()[1:], "--models", tmp_path / "models").stdout
        finally:
            demo.terminate()


@pytest.mark.slow
def test_the_readmes_commands_take_a_table_to_a_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "loans.csv", credit_rows(60))
    _install, train, predict, serve = map(shlex.split, examples("README.md", "sh")[1].splitlines())
    run(*train[1:])
    run(*predict[1:])
    assert len(Path("decisions.csv").read_text().splitlines()) == 61
    assert Path("models/credit/1/report.html").exists()
    with in_process("models", "sqlite:///audit.db", *serve[2:]) as api:
        assert api.decide()[0]["label"] in ("bad", "good")


def test_the_estimators_example_saves_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("docs/own-models.md", "python")[0], {})
    assert run("models").stdout.startswith("wine:1")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
