"""From outcomes to the next model, as a user goes about it."""

import random
import shutil

import pytest

from tests.service.servers import applications, in_thread, refused, wait_until
from tests.support import credit_rows, run, write_csv


def train(folder, rows, *flags):
    write_csv(folder / "rows.csv", rows)
    options = ["--target", "risk", "--name", "credit", "--panel", "ucm", "--models", folder / "models"]
    return run("train", folder / "rows.csv", *options, *flags)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Version 1 learned from shuffled labels. Version 2 learned from true ones, and is staged."""
    folder, rows = tmp_path_factory.mktemp("trained"), credit_rows(200, seed=5)
    labels = random.Random(0).sample([row["risk"] for row in rows], len(rows))
    train(
        folder, [row | {"risk": label} for row, label in zip(credit_rows(200, seed=6), labels, strict=True)]
    )
    train(folder, rows, "--stage")
    return folder / "models"


def test_a_staged_version_is_served_only_once_it_wins_on_outcomes_that_it_did_not_train_on(
    trained, sqlite_url, tmp_path
):
    models = shutil.copytree(trained, tmp_path / "models")

    def command(*arguments, **expected):
        return run(*arguments, "--models", models, "--audit-url", sqlite_url, **expected).output

    def decide_and_report(rows, truths):
        api.report(zip((one["id"] for one in api.decide(rows)), truths, strict=True)).raise_for_status()

    with in_thread(models, sqlite_url) as api:
        assert [api.predict(version=asked).json()["version"] for asked in (None, 2)] == [1, 2]
        assert api.read("/models/credit")["staged"] == [2]
        decide_and_report(*applications(200, seed=5))
        assert "apart from 200" in command("promote", "credit:2", "--if-better", succeeds=False)
        preview = command("audit", "replay", "--on", "credit:2")
        assert "trained on 200 of these inputs" in preview
        assert "fix 0 and break 0" in preview

        rows, truths = applications(2, seed=8)
        decide_and_report(rows * 100, truths * 100)
        assert "credit:1 is still served" in command("promote", "credit:2", "--if-better", succeeds=False)

        run("audit", "purge", "--older-than", 0, "--audit-url", sqlite_url)
        decide_and_report(*applications(500, seed=7))
        assert "recorded outcomes, the accuracy of credit:2 is" in command(
            "promote", "credit:2", "--if-better"
        )
        wait_until(lambda: api.predict().json()["version"] == 2)
        assert "credit:2 is still served" in command("promote", "credit:1", "--if-better", succeeds=False)
        assert "It is pinned" in command("promote", "credit:1")
        wait_until(lambda: api.predict().json()["version"] == 1)

    history = [line.split() for line in run("models", "--history", "--models", models).stdout.splitlines()]
    assert [(line[1], line[2], line[4]) for line in history] == [
        ("trained", "credit:1", "credit:1"),
        ("staged", "credit:2", "credit:1"),
        ("promoted", "credit:2", "credit:2"),
        ("promoted", "credit:1", "credit:1"),
    ]


def test_a_model_whose_only_version_is_staged_answers_by_number_alone(trained, sqlite_url, tmp_path):
    models = shutil.copytree(trained, tmp_path / "models")
    shutil.rmtree(models / "credit" / "1")
    assert "staged" in run("models", "--models", models).stdout
    with in_thread(models, sqlite_url) as api:
        assert "staged" in refused(api.predict(model="credit"), 404, "not_found")["error"]
        assert api.predict(model="credit", version=2).status_code == 200
