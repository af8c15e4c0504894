import shlex
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.support import credit_rows, fit_rows, run, write_csv
from truthserum.bundles.files import read_manifest
from truthserum.bundles.repository import Repository
from truthserum.encoding.schema import NumberColumn
from truthserum_training import TruthSerumClassifier
from truthserum_training.commands.earlier_settings import settings_of
from truthserum_training.commands.train import train
from truthserum_training.panel.members import Member
from truthserum_training.publishing import publish

STORED = Path(__file__).parents[2] / "stored"
LENDER = "--target risk --cost bad:good=5 --cost good:bad=2 --max-error 0.3 --ignore region --as-published"


@pytest.fixture(scope="module")
def bundle():
    return fit_rows(credit_rows(40), target="risk", panel=[Member("linear", LogisticRegression())])


def altered(bundle, **fields):
    return bundle.of(bundle.manifest.model_copy(update=fields), bundle.files)


def settings_for(flags, models):
    """What `train` would run with, sorted."""
    context = train.make_context("train", [__file__, "--name", "m", "--models", str(models), *flags.split()])
    return sorted(map(shlex.join, context.params["settings"]))


def as_settings(flags):
    return [f"--{flag}".split() for flag in f" {flags}".split(" --")[1:]]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("--stage --delimiter tab", LENDER),
        ("--max-error 0.1", LENDER.replace("0.3", "0.1")),
        ("--cost bad:good=9", LENDER.replace("=5", "=9")),
        ("--ignore sex", f"{LENDER} --ignore sex"),
        ("--forget cost --forget --as-published", "--target risk --max-error 0.3 --ignore region"),
        ("--fresh --target y", "--target y"),
    ],
)
def test_flags_override_what_is_inherited_from_the_served_version(typed, expected, bundle, tmp_path):
    repository = Repository(tmp_path)
    repository.publish("m", altered(bundle, settings=as_settings(LENDER)))
    repository.publish("m", altered(bundle, settings=[["--seed", "7"]]), stage=True)
    assert settings_for(typed, tmp_path) == sorted(map(shlex.join, as_settings(expected)))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("bundle-1", "--target risk --votes clerk --panel ucm"),
        (
            "bundle-2",
            "--target risk --votes judge --missing -999 --cost bad:good=3 --max-error 0.3 --panel ucm "
            "--scores vendor:bad=chance --voter legacy=/voter-1.onnx",
        ),
    ],
)
def test_a_bundle_of_an_earlier_format_passes_on_what_its_manifest_shows(stored, expected):
    folder = STORED / stored / "credit" / "1"
    found = " ".join(map(shlex.join, settings_of(read_manifest(folder), folder)))
    assert found.replace(str(folder), "") == expected


def test_a_time_column_that_an_earlier_format_did_not_record_is_asked_for(bundle, tmp_path):
    figures = bundle.manifest.figures.model_copy(update={"in_time": True})
    Repository(tmp_path).publish("m", altered(bundle, figures=figures, format_version=2))
    with pytest.raises(ValueError, match="m:1 was trained with --time"):
        settings_for("", tmp_path)
    assert "--time day" in settings_for("--time day", tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda columns: columns, None),
        (lambda columns: columns[1:], "drops 'age'"),
        (lambda columns: columns[::-1], "another order"),
        (lambda columns: [one.model_copy(update={"name": one.name.upper()}) for one in columns], None),
        (lambda columns: [*columns, NumberColumn(name="debt", median=0, scale=1)], "needs 'debt'"),
        (lambda _: [NumberColumn(name="purpose", median=0, scale=1)], "reads 'purpose' as another kind"),
    ],
)
def test_a_version_that_todays_requests_would_fail_on_is_staged(change, cause, bundle, tmp_path):
    repository, schema = Repository(tmp_path), bundle.manifest.table_schema
    publish(bundle, repository, "m", stage=False)
    changed = altered(bundle, table_schema=schema.model_copy(update={"columns": change(schema.columns)}))
    notice = publish(changed, repository, "m", stage=False).notice
    assert repository.served("m") == (1 if cause else 2)
    assert cause in notice if cause else notice is None


@pytest.mark.slow
def test_the_estimator_stages_such_a_version_too(bundle, tmp_path):
    Repository(tmp_path).publish("m", bundle)
    frame = pd.DataFrame(credit_rows(40)).assign(debt=0.5 * pd.RangeIndex(40))
    model = TruthSerumClassifier([("linear", LogisticRegression())]).fit(
        frame.drop(columns="risk"), frame.risk
    )
    with pytest.warns(UserWarning, match="m:2 is staged.*needs 'debt'"):
        model.save("m", tmp_path)
    assert Repository(tmp_path).served("m") == 1


@pytest.mark.slow
def test_retraining_keeps_the_costs_the_limit_and_the_ignored_column(tmp_path):
    def trained(rows, flags="", **expected):
        data = write_csv(tmp_path / "loans.csv", rows)
        return run("train", data, "--name", "m", "--models", tmp_path, *flags.split(), **expected).stderr

    rows = [{"region": "ns"[at % 2], **row} for at, row in enumerate(credit_rows(150))]
    trained(rows, "--target risk --panel ucm --cost bad:good=5 --max-error 0.4 --ignore 1")
    assert "--cost bad:good=5 --max-error 0.4" in trained([dict(reversed(row.items())) for row in rows])
    first, second = (read_manifest(tmp_path / "m" / version) for version in "12")
    assert (second.objective, second.referral.max_error, second.panel) == (first.objective, 0.4, "ucm")
    assert second.table_schema.names == first.table_schema.names == ["age", "purpose", "savings"]

    renamed = [{"area": row.pop("region"), **row} for row in rows]
    assert "There is no column 'region'" in trained(renamed, succeeds=False)
    assert "m:3 is staged" in trained(renamed, "--forget ignore")
    assert Repository(tmp_path).served("m") == 2
