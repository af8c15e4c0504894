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
from truthserum.tables import Table
from truthserum_training.commands.publishing import train_and_publish
from truthserum_training.data.dataset import prepare
from truthserum_training.options import Options

_NAME, _TARGET = "diabetes", "progression"
_TRAINING_ROWS = 300
_POLL_SECONDS = 0.1


@click.command()
@models_option
@click.option("--port", cls=PortOption, type=click.IntRange(1, 65535), default=8000, envvar="TRUTHSERUM_PORT")
@click.option(
    "--train-only", is_flag=True, help="Train the demo model if there is no model at all, and stop."
)
def demo(repository: Repository, port: int, train_only: bool) -> None:
    """Train on scikit-learn's diabetes study, serve the model, and send it the held-out patients."""
    rows = _patients()
    if not (repository.names() if train_only else repository.versions(_NAME)):
        dataset = prepare(Table.from_rows(rows[:_TRAINING_ROWS]), target=_TARGET)
        train_and_publish(dataset, Options(), repository, _NAME, objective_chosen=True)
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


def _patients() -> list[dict[str, Any]]:
    """The 442 patients of Efron et al. (2004), by whether a year's progression passed the median."""
    study = load_diabetes(scaled=False)
    fast = study.target > np.median(study.target)
    return [
        {**dict(zip(study.feature_names, values, strict=True)), _TARGET: "fast" if quick else "slow"}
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
    decisions = client.predict(rows, model=_NAME, refs=refs).decisions
    client.report_outcomes(
        {decision.id: row[_TARGET] for decision, row in zip(decisions, held_out, strict=True)}
    )
    overturned = [position for position, decision in enumerate(decisions) if decision.overturned]
    body = json.dumps({"model": _NAME, "rows": [rows[overturned[0] if overturned else 0]]})
    click.echo(f"\nSent {len(rows)} held-out patients; the majority was overturned for {len(overturned)}.")
    if overturned:
        click.echo(f"{refs[overturned[0]]}: {client.explain(decisions[overturned[0]].id).summary}")
    click.echo(f"\n  curl {url}/predict -H 'content-type: application/json' -d {shlex.quote(body)}")
    click.echo(f"  curl '{url}/explain?limit=1'")
    click.echo(f"\nAudit pages: {url}/audit   API: {url}/docs   Stop with Ctrl-C.")
