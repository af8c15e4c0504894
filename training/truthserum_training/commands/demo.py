"""`truthserum demo`."""

import json
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import numpy as np
from sklearn.datasets import load_diabetes

from truthserum.api.client import Client
from truthserum.bundles.repository import Repository
from truthserum.cli.options import models_option
from truthserum.cli.port import PortOption
from truthserum.decisions.reply import Decision
from truthserum.measures.objective import Objective
from truthserum.tables import Table
from truthserum_training.commands.training_run import train_and_publish
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options

_NAME, _TARGET = "diabetes", "progression"
_RARE, _COMMON = "fast", "slow"
_TRAINING_ROWS = 300
_POLL_SECONDS = 0.1
_INTRODUCTION = (
    "The demo looks for the fifth of patients whose diabetes progresses fastest, with --objective balanced: "
    "missing one is as bad as four false alarms.\n"
    "This example was chosen to show the idea. On your own table, `train` says whether overturns pay.\n"
)

OPTIONS = Options(objective=Objective(name="balanced"))


@click.command()
@models_option
@click.option("--port", cls=PortOption, type=click.IntRange(1, 65535), default=8000, envvar="TRUTHSERUM_PORT")
@click.option(
    "--train-only", is_flag=True, help="Train the demo model if there is no model at all, and stop."
)
def demo(repository: Repository, port: int, train_only: bool) -> None:
    """Train on scikit-learn's diabetes study, serve the model, and send it the held-out patients."""
    rows = patients()
    if not (repository.names() if train_only else repository.versions(_NAME)):
        click.echo(_INTRODUCTION)
        dataset = prepare(Table.from_rows(rows[:_TRAINING_ROWS]), target=_TARGET)
        train_and_publish(dataset, OPTIONS, repository, _NAME, objective_chosen=True)
    if train_only:
        return
    url = f"http://127.0.0.1:{port}"
    with _serving(repository, port) as server, Client(url) as client:
        while not client.ready():
            if server.poll() is not None:
                raise click.ClickException(
                    "The server stopped. If its port is taken, pass another with --port."
                )
            time.sleep(_POLL_SECONDS)
        _show(client, url, rows[_TRAINING_ROWS:])
        raise SystemExit(server.wait())


def patients() -> list[dict[str, Any]]:
    """The 442 patients of Efron et al. (2004), by whether a year's progression was in the worst fifth."""
    study = load_diabetes(scaled=False)
    fast = study.target > np.quantile(study.target, 0.8)
    return [
        {**dict(zip(study.feature_names, values, strict=True)), _TARGET: _RARE if quick else _COMMON}
        for values, quick in zip(study.data.tolist(), fast, strict=True)
    ]


@contextmanager
def _serving(repository: Repository, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """The server is a process of its own, since training and service never import each other."""
    command = ["serve", "--models", str(repository.root), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([sys.executable, "-P", "-m", "truthserum", *command]) as server:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        try:
            yield server
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()


def _show(client: Client, url: str, held_out: list[dict[str, Any]]) -> None:
    rows = [{key: value for key, value in row.items() if key != _TARGET} for row in held_out]
    refs = [f"patient-{_TRAINING_ROWS + number}" for number in range(1, len(rows) + 1)]
    # With this key a second run gets the first one's decisions, and records none again.
    key = f"demo-{client.model(_NAME).bundle_hash}"
    decisions = client.predict(rows, model=_NAME, refs=refs, idempotency_key=key).decisions
    outcomes = [row[_TARGET] for row in held_out]
    client.report_outcomes(dict(zip([decision.id for decision in decisions], outcomes, strict=True)))
    click.echo(f"\n{_what_overturns_did(decisions, outcomes)}")
    shown = _clearest_fix(decisions, outcomes)
    if shown is not None:
        summary = client.explain(decisions[shown].id).summary
        click.echo(f"\n{refs[shown]}, whose true outcome is {outcomes[shown]}: {summary}")
    body = json.dumps({"model": _NAME, "rows": [rows[shown or 0]]})
    click.echo(f"\n  curl {url}/predict -H 'content-type: application/json' -d {shlex.quote(body)}")
    click.echo(f"  curl '{url}/explain?limit=1'")
    click.echo(f"\nAudit pages: {url}/audit   API: {url}/docs   Stop with Ctrl-C.")


def _what_overturns_did(decisions: list[Decision], outcomes: list[str]) -> str:
    truth = np.array(outcomes)
    rare = truth == _RARE
    before = np.array([decision.majority.label for decision in decisions]) == truth
    after = np.array([decision.label for decision in decisions]) == truth
    by_rule = sum(bool(set(decision.overturned_by) - {"verdict"}) for decision in decisions)
    was, now = ((right[rare].mean() + right[~rare].mean()) / 2 for right in (before, after))
    return (
        f"Sent {len(truth)} patients that the model has not seen, of whom {rare.sum()} progressed fast. "
        f"The majority found {before[rare].sum()} of those, and the verdict {after[rare].sum()}.\n"
        f"Its overturns fixed {(after & ~before).sum()} decisions and broke {(before & ~after).sum()}, "
        f"which takes the balanced accuracy from {was:.1%} to {now:.1%}. "
        f"A rule from the papers overturned {by_rule} votes."
    )


def _clearest_fix(decisions: list[Decision], outcomes: list[str]) -> int | None:
    """Of the overturns that were right, the one that most rules agreed on, and then the surest."""
    fixes = {
        position: (len(decision.overturned_by), decision.confidence or 0)
        for position, (decision, outcome) in enumerate(zip(decisions, outcomes, strict=True))
        if decision.label == outcome != decision.majority.label
    }
    return max(fixes, key=fixes.__getitem__, default=None)
