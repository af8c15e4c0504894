import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare_labelled
from truthserum_training.options import Options
from truthserum_training.panel.folds import assign_folds, sample_rows
from truthserum_training.panel.members import Member
from truthserum_training.pipeline.fitting import fit


@pytest.mark.parametrize(("rows", "held_out"), [(7, 7), (20_000, 20_000), (20_004, 5001), (200_000, 20_000)])
def test_no_fold_trains_on_its_own_rows(rows, held_out):
    found = assign_folds(np.arange(rows) % 3, np.arange(rows)).splits
    assert not any(np.isin(own, training).any() for training, own in found)
    assert len(np.unique(np.concatenate([own for _, own in found]))) == held_out


def test_a_large_table_holds_out_large_and_small_groups_alike():
    # Half of the rows are in 1,000 groups of 100, and the others stand alone.
    groups = np.random.default_rng(0).permutation(
        np.append(np.arange(100_000) // 100, 1000 + np.arange(100_000))
    )
    found = assign_folds(groups % 2, np.arange(len(groups)), groups=groups).splits
    held_out = groups[np.concatenate([own for _, own in found])]
    assert np.mean(held_out < 1000) == pytest.approx(0.5, abs=0.1)


def test_a_sample_keeps_a_class_of_one_row():
    labels = np.append(np.zeros(10_000, dtype=int), 1)
    rows = sample_rows(labels, 100, np.random.default_rng(0))
    assert (len(rows), labels[rows].sum()) == (100, 1)


@pytest.mark.slow
def test_a_large_table_fits_each_voter_twice_and_is_still_measured_on_unseen_rows():
    random, fits = np.random.default_rng(0), []
    table, labels = Table.from_matrix(random.normal(size=(20_400, 2))), random.integers(0, 2, 20_400)
    panel = [
        Member("memoriser", DecisionTreeClassifier(random_state=0)),
        Member("bayes", GaussianNB(), most_rows=500),
    ]
    trained = fit(
        prepare_labelled(table, labels, ["a", "b"]),
        Options(panel=panel),
        lambda stage, _done, total: fits.append(total) if stage == "Fitting voters" else None,
    )
    manifest = trained.bundle.manifest
    assert set(fits) == {4}
    assert [(voter.rows, voter.sampled) for voter in manifest.voters] == [(20_400, False), (500, True)]
    assert manifest.figures.rows == 5100
    assert manifest.figures.voters[0].right / 5100 < 0.53


def test_a_large_table_is_measured_over_its_latest_half_and_on_few_of_those_rows():
    times = np.random.default_rng(0).permutation(100_000)
    folds = assign_folds(times % 2, np.arange(len(times)), times=times)
    measured = times[folds.measured_rows()]
    assert 50_000 <= measured.min() < 50_100
    assert len(measured) <= 20_000
    assert all(times[training].max() < times[held_out].min() for training, held_out in folds.splits)
