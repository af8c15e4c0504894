import csv
import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support import credit_rows, fit_rows, publish, run, write_csv
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum.encoding.baseline import baseline_rows
from truthserum.inference.model import Model
from truthserum.inference.tables import reasons_of
from truthserum.tables import Table

STORED = Path(__file__).parents[2] / "stored" / "bundle-1"


def planted_rows(count, seed=0):
    """Only `plan` matters, and its commonest value is the one that leads to `leaves`."""
    random = np.random.default_rng(seed)
    return [
        {
            "customer": f"C{seed}-{number:04}",
            "noise": round(float(random.normal()), 3),
            "flag": int(random.random() < 0.25),
            "plan": (plan := ["monthly", "monthly", "yearly", "life"][number % 4]),
            "joined": f"20{random.integers(10, 25)}-0{random.integers(1, 10)}-15",
            "churn": "leaves" if (plan == "monthly") != (random.random() < 0.05) else "stays",
        }
        for number in range(count)
    ]


@pytest.fixture(scope="module")
def planted():
    return fit_rows(planted_rows(120), target="churn", panel="ucm")


def baseline_of(model):
    return baseline_rows(model.manifest.table_schema, model.manifest.profile)


def log_odds(model, rows, label):
    probabilities = model.decide(model.encoder.encode_rows(rows)).verdict.probabilities
    chance = probabilities[:, model.classes.index(label)]
    return np.log(chance / (1 - chance))


def check_that_they_add_up(model, rows):
    labels = model.decide(model.encoder.encode_rows(rows)).label
    for row, label, found in zip(rows, labels, reasons_of(model, Table.from_rows(rows)), strict=True):
        parts = [reason.contribution for reason in found.reasons]
        assert found.label == model.classes[label]
        assert parts == sorted(parts, reverse=True)
        assert {reason.column: reason.value for reason in found.reasons} == {
            name: row[name] for name in model.manifest.table_schema.names
        }
        assert found.log_odds == pytest.approx(log_odds(model, [row], found.label)[0], abs=1e-4)
        assert found.baseline == pytest.approx(log_odds(model, baseline_of(model), found.label).mean())
        assert sum(parts) == pytest.approx(found.log_odds - found.baseline, abs=1e-4)


def test_reasons_add_up_to_the_verdicts_log_odds_less_the_baselines(credit_bundle):
    check_that_they_add_up(Model(credit_bundle), [*credit_rows(3, 1), credit_rows(1)[0] | {"savings": None}])


def test_a_bundle_of_format_1_with_a_text_column_has_reasons():
    model = Model.load(STORED / "credit" / "1")
    rows = [probe.row for probe in model.manifest.probes[:2]]
    check_that_they_add_up(model, rows)
    [text] = model.manifest.graphs.columns
    reasons = reasons_of(model, Table.from_rows(rows))[0].reasons
    assert next(reason.contribution for reason in reasons if reason.column == text) != 0


def test_a_row_gets_the_same_reasons_alone_among_others_and_after_loading_again(planted):
    rows = planted_rows(3, seed=1)
    among = reasons_of(Model(planted), Table.from_rows(rows))
    assert reasons_of(Model(planted), Table.from_rows(rows[2:])) == among[2:]


def test_the_column_that_decides_leads_even_at_its_commonest_value(planted):
    model = Model(planted)
    table = Table.from_rows(planted_rows(8, seed=1))
    assert {one.reasons[0].column for one in reasons_of(model, table)} == {"plan"}
    importance = model.importance(model.encoder.encode_table(table), 8)
    first, second, *_ = importance.values()
    assert next(iter(importance)) == "plan"
    assert first > 3 * second


def test_the_baseline_is_spread_as_the_training_rows_were(planted):
    rows = baseline_of(Model(planted))
    assert Counter(row["plan"] for row in rows) == {"monthly": 8, "yearly": 4, "life": 4}
    assert {row["flag"] for row in rows} == {0, 1}
    assert np.std([row["noise"] for row in rows]) == pytest.approx(1, abs=0.3)
    assert "2009" < min(row["joined"] for row in rows) < "2013"
    assert json.loads(json.dumps(rows)) == rows


def test_predict_adds_referred_and_reasons_after_the_columns_that_it_always_had(planted, tmp_path):
    referral = Referral(max_error=0.1, smallest_confidence=1.0)
    publish(planted, tmp_path, "plain")
    publish(
        Bundle.of(planted.manifest.model_copy(update={"referral": referral}), planted.files),
        tmp_path,
        "unsure",
    )
    data = write_csv(tmp_path / "new.csv", [planted_rows(1, seed=1)[0] | {"noise": None}])

    def predicted(*arguments):
        return next(
            csv.DictReader(io.StringIO(run("predict", data, "--models", tmp_path, *arguments).stdout))
        )

    plain, full = predicted("--model", "plain"), predicted("--model", "unsure", "--reasons", 9)
    assert list(plain)[-3:] == ["customer", "referred", "support"]
    assert list(full) == [*plain, "reason_1", "reason_2", "reason_3", "reason_4"]
    assert (plain["referred"], full["referred"]) == ("false", "true")
    assert full["reason_1"].startswith("plan = monthly (+")
    assert any(cell.startswith("noise is blank (") for cell in full.values())


def test_a_model_with_no_verdict_has_no_reasons(planted, tmp_path):
    probes = [probe.model_copy(update={"probabilities": None}) for probe in planted.manifest.probes]
    manifest = planted.manifest.model_copy(update={"verdict": None, "policy": "majority", "probes": probes})
    publish(Bundle.of(manifest, planted.files), tmp_path, "bare")
    data = write_csv(tmp_path / "new.csv", planted_rows(1))
    result = run("predict", data, "--models", tmp_path, "--model", "bare", "--reasons", 1, succeeds=False)
    assert "this model has none" in result.output
