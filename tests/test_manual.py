"""The README's examples run as they are printed, and the manual's links lead somewhere."""

import doctest
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import truthserum
from tests.service.servers import Api, in_process, in_thread
from tests.support import credit_rows, run, write_csv
from truthserum_training.commands.demo import patients

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def assert_alike(found, shown):
    if isinstance(shown, dict):
        for key in shown:
            assert_alike(found[key], shown[key])
    elif isinstance(shown, list):
        for pair in zip(found, shown, strict=True):
            assert_alike(*pair)
    else:
        # The voters are fitted afresh, and a network's weights vary a little with the processor.
        assert found == (pytest.approx(shown, abs=0.02) if isinstance(shown, float) else shown)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.mark.slow
def test_the_demo_answers_the_readmes_request_as_shown_and_is_right(tmp_path):
    request = json.loads(shlex.split(examples("README.md", "sh")[1])[-1])
    shown = json.loads(examples("README.md", "json")[0])
    truth = {tuple(patient.values())[:-1]: patient["progression"] for patient in patients()[300:]}
    command = [sys.executable, "-u", "-m", "truthserum", "demo", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            to_paste = next(shlex.split(line) for line in demo.stdout if line.startswith("  curl"))
            with Api(to_paste[1].removesuffix("/predict")) as api:
                for body in (json.loads(to_paste[-1]), request):
                    (decision,) = api.decide(**body)
                    assert decision["overturned"]
                    assert decision["label"] == truth[tuple(body["rows"][0].values())]
                assert_alike(decision, shown)
                recorded = api.read("/models/diabetes/scorecard")["versions"][0]["total"]
        finally:
            demo.terminate()
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            next(line for line in demo.stdout if line.startswith("  curl"))
            with Api(to_paste[1].removesuffix("/predict")) as api:
                again = api.read("/models/diabetes/scorecard")["versions"][0]["total"]
        finally:
            demo.terminate()
    assert again["decisions"] == recorded["decisions"] == len(truth) + 2


def run_as_printed(commands, folder):
    """In bash, with `truthserum` and `python` from this environment, and the servers on free ports."""
    port, path = str(free_port()), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CLONE": str(ROOT), "TRUTHSERUM_PORT": port, "no_proxy": "*"}
    models_port = str(free_port())
    commands = commands.replace(":8000", f":{port}").replace('.py" 8080', f'.py" {models_port}')
    commands = commands.replace("truthserum ask", f"sed -i s/8080/{models_port}/ jury.toml\ntruthserum ask")
    command = ["bash", "-ec", commands]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **options) as shell:
        try:
            printed = shell.communicate(timeout=400)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    return printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blocks", "claims"),
    [
        (
            slice(1, 5),
            ["are referred", "reason_2", "By 'region'", '"recorded":1', "1 decision erased", "extends"],
        ),
        (slice(5, 8), ["Wrote 2,400 votes", "The cascade asks", '"label":"fail"', '"asked":["']),
        (slice(8, None), ["outcomes of 300 decisions", "returns:2 is served", "returns:1 is pinned"]),
    ],
    ids=["a lender", "a jury", "a team"],
)
def test_a_walk_through_runs_as_printed(blocks, claims, tmp_path):
    commands = examples("docs/walkthroughs.md", "sh")
    printed = run_as_printed("".join([commands[0], *commands[blocks]]), tmp_path)
    assert [claim for claim in claims if claim not in printed] == []


@pytest.mark.slow
def test_the_readmes_commands_take_a_table_to_a_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "loans.csv", credit_rows(60))
    _install, train, serve = map(shlex.split, examples("README.md", "sh")[3].splitlines())
    run(*train[1:])
    assert Path("models/credit/1/report.html").exists()
    with in_process("models", "sqlite:///audit.db", *serve[2:]) as api:
        assert api.decide()[0]["label"] in ("bad", "good")


def test_the_python_reference_runs_as_printed_and_has_every_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = {}

    def follow(text):
        example = doctest.DocTestParser().get_doctest(text, session, "python.md", None, 0)
        failed, tried = doctest.DocTestRunner().run(example, clear_globs=False)
        session.update(example.globs)
        assert tried > failed == 0

    *alone, with_a_server = examples("docs/python.md", "pycon")
    follow("".join(alone))
    with in_thread(Path("models"), "sqlite:///audit.db") as api:
        follow(with_a_server.replace("http://127.0.0.1:8000", api.url))
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in truthserum.__all__ if f"{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
