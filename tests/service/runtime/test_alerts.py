"""alerts.yml, run by promtool on the series that a server really exports."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.service.servers import applications, in_thread, samples, wait_until
from truthserum_service.runtime import service

RULES = Path(__file__).parents[3] / "alerts.yml"
ALERTS = set(re.findall(r"alert: (\w+)", RULES.read_text()))
CHECKS = 'truthserum_drift_checks_total{model="credit"}'

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


@pytest.fixture(scope="module")
def scrapes(models_dir, tmp_path_factory):
    """What 500 ordinary rows add to each series, and what 500 rows in another unit add."""
    rows = applications(500)[0]
    wrong = [row | {"savings": 100_000 * (row["savings"] or 1000)} for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(service, "_DRIFT_SECONDS", 0.02)
        with in_thread(models_dir, f"sqlite:///{tmp_path_factory.mktemp('store')}/audit.db") as api:

            def rise(rows):
                before = samples(api)
                api.decide(rows)
                wait_until(lambda: samples(api)[CHECKS] > before[CHECKS])
                after = samples(api)
                return {name: after[name] - before[name] for name in before if "_total" in name}

            return rise(rows), rise(wrong), samples(api)


def assert_firing(expected, series, folder):
    """After three hours. `series` has each one's values, a minute apart."""
    firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    query = 'count by (alertname) (ALERTS{alertstate="firing"}) ^ 0'
    test = {
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "interval": "1m",
        "promql_expr_test": [{"expr": query, "eval_time": "3h", "exp_samples": firing}],
    }
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run(["promtool", "test", "rules", folder / "test.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def two_hours_and_then_one(first, then):
    return {name: f"0+{first[name]}x119 {120 * first[name]}+{then[name]}x60" for name in first}


def test_ordinary_traffic_fires_nothing(scrapes, tmp_path):
    ordinary, _, _ = scrapes
    assert_firing([], two_hours_and_then_one(ordinary, ordinary), tmp_path)


def test_a_change_of_unit_fires_every_alert_about_the_rows(scrapes, tmp_path):
    ordinary, wrong, _ = scrapes
    expected = ALERTS - {"TruthserumRequestsFail", "TruthserumBundleBroken"}
    assert len(expected) == 4
    assert_firing(expected, two_hours_and_then_one(ordinary, wrong), tmp_path)


@pytest.mark.slow
def test_a_few_odd_rows_fire_nothing(scrapes, tmp_path):
    ordinary, wrong, _ = scrapes
    few = {name: 0 if "drift" in name else rise / 1000 for name, rise in wrong.items()}
    assert_firing([], two_hours_and_then_one(ordinary, few), tmp_path)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ('truthserum_errors_total{code="store_unavailable"}', "0x169 0+3x10", ["TruthserumRequestsFail"]),
        ('truthserum_errors_total{code="store_unavailable"}', "0x178 40x2", []),
        ('truthserum_bundle_broken{model="credit"}', "0x169 1x10", ["TruthserumBundleBroken"]),
    ],
)
def test_a_fault_fires_once_it_lasts(name, values, expected, scrapes, tmp_path):
    assert scrapes[2][name] == 0
    assert_firing(expected, {name: values}, tmp_path)
