import numpy as np
import pytest

from tests.support import credit_rows, fit_rows, run, write_csv
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.rules.guard import UNGUARDED
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.panel.folds import sample_rows
from truthserum_training.panel.voters import flip_labels
from truthserum_training.pipeline.fitting import fit


def clusters(rows, classes, *, apart=2.0, seed=0):
    random = np.random.default_rng(seed)
    return [
        {"x": random.normal(apart * (row % classes)), "y": random.normal(), "label": "abc"[row % classes]}
        for row in range(rows)
    ]


def decide(bundle, rows):
    model = Model(bundle)
    return model.decide(model.encoder.encode_rows(rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("panel", "voters", "classes"), [("mts", 15, 3), ("ucm", 6, 2), ("ucm", 6, 3), ("default", 7, 2)]
)
def test_each_panel_exports_and_decides_on_sixty_rows(panel, voters, classes):
    bundle = fit_rows(clusters(60, classes, apart=4), target="label", panel=panel)
    decisions = decide(bundle, clusters(90, classes, apart=4, seed=1))
    assert decisions.evidence.count.votes.shape == (90, voters)
    assert (decisions.label == np.arange(90) % classes).mean() > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("as_published", [False, True])
def test_where_the_majority_is_never_wrong_the_switch_never_fires(as_published):
    bundle = fit_rows(clusters(60, 2, apart=100), target="label", panel="ucm", as_published=as_published)
    between = [{"x": x, "y": 0} for x in range(-20, 120)]
    assert not decide(bundle, between).evidence.findings["dmts"].any()


@pytest.mark.slow
def test_served_votes_are_the_trainers_with_columns_of_very_different_sizes():
    random = np.random.default_rng(0)
    large, small = random.normal(size=(2, 200))
    table = Table.from_columns(
        {
            "large": 1e7 + large,
            "small": 1e-3 + 1e-6 * small,
            "label": np.where(large + small > 0, "up", "down"),
        }
    )
    dataset = prepare(table, target="label")
    trained = fit(dataset, Options(panel="ucm"))
    model = Model(trained.bundle)
    served = model.decide(model.encoder.encode_table(table))
    expected = [voter.estimator.predict(dataset.encoded.features.astype(float)) for voter in trained.voters]
    np.testing.assert_array_equal(served.evidence.count.votes, np.transpose(expected))
    assert (served.label == dataset.labels).mean() > 0.95


@pytest.mark.slow
def test_one_seed_gives_one_model_however_many_cores_fit_it():
    def graphs(**options):
        manifest = fit_rows(credit_rows(80), target="risk", panel="ucm", **options).manifest
        return manifest.file_hashes, manifest.verdict, manifest.guards, manifest.figures

    assert graphs(seed=3, jobs=1) == graphs(seed=3, jobs=2) != graphs(seed=4, jobs=1)


@pytest.mark.slow
def test_as_published_has_no_guards():
    bundle = fit_rows(credit_rows(80), target="risk", panel="ucm", as_published=True)
    assert set(bundle.manifest.guards.values()) == {UNGUARDED}


@pytest.mark.slow
@pytest.mark.parametrize(("unlabeled", "reference_rows"), [(0, 80), (50, 130), (1200, 1200)])
def test_training_rows_join_the_reference_set_where_unlabeled_rows_are_few(unlabeled, reference_rows):
    bundle = fit_rows(
        credit_rows(80), target="risk", panel="ucm", unlabeled=credit_rows(unlabeled, seed=1) or None
    )
    assert bundle.manifest.reference_rows == reference_rows


@pytest.mark.slow
@pytest.mark.parametrize("rows", [4, 7])
def test_a_tiny_table_trains(rows):
    assert len(decide(fit_rows(clusters(rows, 2, apart=9), target="label", panel="ucm"), clusters(3, 2))) == 3


def test_fewer_rows_than_can_be_held_out_are_refused():
    with pytest.raises(InputError, match="4 labelled rows or more"):
        fit_rows(clusters(3, 2), target="label")


def test_label_noise_flips_the_stated_share_to_other_classes():
    flipped = flip_labels(np.zeros(20_000, dtype=int), 0.1, 3, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(flipped) / 20_000, [0.9, 0.05, 0.05], atol=0.006)


def test_a_bounded_sample_keeps_a_rare_class():
    labels = np.append(np.zeros(10_000, dtype=int), 1)
    sample = sample_rows(labels, 100, np.random.default_rng(0))
    assert (len(sample), labels[sample].sum()) == (100, 1)


def test_train_prints_each_rule_beside_the_majority_and_what_to_run_next(tmp_path):
    data, models = write_csv(tmp_path / "loans.csv", credit_rows(80)), tmp_path / "my models"
    result = run(
        "train",
        data,
        "--target",
        "risk",
        "--name",
        "loans",
        "--models",
        models,
        "--panel",
        "ucm",
        "--policy",
        "dmts",
    )
    starts = [line.split()[0] for line in result.stdout.splitlines() if line]
    assert {"verdict", "majority", "surprisingly_popular", "dmts", "ucm"} <= set(starts)
    assert result.stdout.endswith(f"truthserum serve --models '{models}'\n")
    assert "Fitting voters: 36 of 36" in result.stderr
    assert Model.load(models / "loans" / "1").manifest.policy == "dmts"
