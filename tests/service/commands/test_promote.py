"""From outcomes to the next model, as a user goes about it."""

import random
import shutil
import time
from datetime import UTC, datetime

import pytest

from tests.service.servers import applications, in_thread, refused, wait_until
from tests.support import credit_rows, publish, run, write_csv
from truthserum.bundles.files import Bundle, read_bundle
from truthserum.bundles.manifest import Referral
from truthserum.measures.objective import Cost, Objective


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


@pytest.mark.slow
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
        assert "200 outcomes that one of them was trained on" in command(
            "promote", "credit:2", "--if-better", succeeds=False
        )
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


@pytest.fixture
def promote(trained, sqlite_url, tmp_path):
    """Publishes the two versions with changes to their manifests, and gives the command for them."""

    def publish_with(served, candidate):
        for version, changes in enumerate((served, candidate), start=1):
            bundle = read_bundle(trained / "credit" / str(version))
            changed = Bundle.of(bundle.manifest.model_copy(update=changes), bundle.files)
            publish(changed, tmp_path / "models", "credit", stage=version == 2)
        options = ("--models", tmp_path / "models", "--audit-url", sqlite_url)
        return lambda *flags, **expected: run("promote", "credit:2", *flags, *options, **expected).output

    return publish_with


def report(api, rows, truths):
    api.report(zip((one["id"] for one in api.decide(rows)), truths, strict=True)).raise_for_status()


def test_the_served_versions_objective_judges(promote, sqlite_url, tmp_path):
    # At this price the served version answers `bad` nearly always, which is cheap and seldom right.
    command = promote({"objective": Objective(costs=[Cost(true="bad", decided="good", amount=50)])}, {})
    with in_thread(tmp_path / "models", sqlite_url) as api:
        report(api, *applications(300, seed=7))
    printed = command("--if-better", succeeds=False)
    assert "the cost per row of credit:2" in printed
    assert "The gain is -" in printed


@pytest.mark.parametrize("limit", [None, Referral(max_error=0.2, smallest_confidence=0.5)])
def test_a_referral_limit_is_not_dropped_or_loosened_unasked(promote, limit):
    command = promote({"referral": Referral(max_error=0.1, smallest_confidence=0.7)}, {"referral": limit})
    assert "--max-error 0.1" in command("--if-better", succeeds=False)
    assert "credit:2 is served" in command()


@pytest.mark.slow
def test_versions_are_compared_on_the_rows_of_the_span_that_both_can_decide(
    promote, trained, sqlite_url, tmp_path
):
    manifest = read_bundle(trained / "credit" / "2").manifest
    *others, savings = manifest.table_schema.columns
    columns = [*others, savings.model_copy(update={"name": "balance"})]
    probes = [
        one.model_copy(update={"row": one.row | {"balance": one.row["savings"]}}) for one in manifest.probes
    ]
    schema = manifest.table_schema.model_copy(update={"columns": columns})
    command = promote({}, {"table_schema": schema, "probes": probes})

    def now():
        time.sleep(0.002)
        moment = datetime.now(UTC).isoformat()
        time.sleep(0.002)
        return moment

    # A row with a blank may equal a training row by chance.
    rows = [row for row in credit_rows(400, seed=7) if row["savings"]]
    truths = [row.pop("risk") for row in rows]
    with in_thread(tmp_path / "models", sqlite_url) as api:
        report(api, *applications(30, seed=8))
        start = now()
        report(api, [row | {"balance": row["savings"]} for row in rows], truths)
        end = now()
        report(api, *applications(5, seed=9))

        printed = command("--if-better", succeeds=False)
        assert "35 outcomes whose input one of them cannot decide" in printed
        assert f"On {len(rows)} recorded outcomes" in printed
        assert "That request has no column 'balance'" in printed
        assert "no column 'balance'" in command("--if-better", "--until", end, succeeds=False)
        api.decide([rows[0] | {"balance": 5}])
    assert "pass --if-better" in command("--since", start, succeeds=False)
    printed = command("--if-better", "--since", start, "--until", end)
    assert "credit:2 is served" in printed
    assert "Left out" not in printed


def votes(count, seed, **skills):
    draw, other = random.Random(seed), {"pass": "fail", "fail": "pass"}
    truths = draw.choices(list(other), k=count)
    rows = [{name: one if draw.random() < skills[name] else other[one] for name in skills} for one in truths]
    return rows, truths


def train_jury(folder, rows, truths, *flags):
    table = write_csv(
        folder / "votes.csv", [row | {"truth": one} for row, one in zip(rows, truths, strict=True)]
    )
    options = ("--target", "truth", "--name", "jury", "--panel", "none", "--models", folder / "models")
    run("train", table, *options, "--votes", ",".join(rows[0]), "--fresh", *flags)


@pytest.mark.slow
def test_a_jury_is_judged_though_its_rows_are_few_patterns_and_lack_some_voters(sqlite_url, tmp_path):
    def promoted(version):
        options = ("--models", tmp_path / "models", "--audit-url", sqlite_url)
        return run("promote", f"jury:{version}", "--if-better", *options).output

    skills = {"a": 0.85, "b": 0.6, "c": 0.6}
    train_jury(tmp_path, *votes(100, seed=0, a=0.55, b=0.85, c=0.85))
    train_jury(tmp_path, *votes(100, seed=1, **skills), "--stage")
    train_jury(tmp_path, *votes(100, seed=2, **skills, new=0.99), "--stage")
    with in_thread(tmp_path / "models", sqlite_url) as api:
        report(api, *votes(200, seed=3, **skills))
        rows, truths = votes(200, seed=4, **skills, new=0.99)
        del rows[-1]["b"]
        report(api, rows, truths)
    assert "jury:2 is served" in promoted(2)
    printed = promoted(3)
    assert "200 outcomes whose input one of them cannot decide" in printed
    assert "jury:3 is served" in printed


@pytest.mark.slow
def test_trial_requests_stay_out_of_exports_the_review_queue_and_the_comparison(
    promote, sqlite_url, tmp_path
):
    command, (rows, truths) = promote({}, {}), applications(300, seed=7)

    def exported():
        return len(run("audit", "export", "--audit-url", sqlite_url).stdout.splitlines()) - 1

    def versions():
        found = api.read("/models/credit/scorecard")["versions"]
        return [(one["version"], one["trial"], one["total"]["decisions"]) for one in found]

    with in_thread(tmp_path / "models", sqlite_url) as api:
        (live,) = api.decide()
        trials = api.decide(rows, version=2)
        api.report(zip((one["id"] for one in trials[1:]), truths[1:], strict=True)).raise_for_status()
        assert [one["id"] for one in api.read("/review")["decisions"]] == [live["id"]]
        assert [api.read(f"/explain/{one['id']}")["trial"] for one in (live, trials[0])] == [False, True]
        assert (exported(), versions()) == (1, [(2, True, 300), (1, False, 1)])
        assert "no recorded outcome" in command("--if-better", succeeds=False)

        command()
        wait_until(lambda: api.read("/models/credit")["version"] == 2)
        api.decide(version=2)
        assert (exported(), versions()) == (2, [(2, False, 1), (1, False, 1)])


@pytest.mark.slow
def test_the_comparison_waits_for_spot_checks_and_then_weighs_them(promote, sqlite_url, tmp_path):
    referral = {"referral": Referral(max_error=0.3, smallest_confidence=0)}
    command, (rows, _) = promote(referral, referral), applications(400, seed=7)
    rows[:100] = [row | {"age": 10**9} for row in rows[:100]]
    with in_thread(tmp_path / "models", sqlite_url) as api:
        decisions = api.decide(rows)
        assert [one["referred"] for one in decisions] == [True] * 100 + [False] * 300
        # The served version is wrong on every referred decision, and right on every other.
        other = {"good": "bad", "bad": "good"}
        truth = {one["id"]: other[one["label"]] if one["referred"] else one["label"] for one in decisions}
        api.report(list(truth.items())[:100])
        printed = command("--if-better", succeeds=False)
        assert "cannot tell" in printed
        assert "300 unreferred decisions" in printed
        api.report((one["id"], truth[one["id"]]) for one in api.read("/review", limit=60)["decisions"])
    assert "that of credit:1 is 75.0%" in command("--if-better", succeeds=False)
