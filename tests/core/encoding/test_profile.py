import numpy as np
from numpy.testing import assert_allclose

from tests.support import credit_rows
from truthserum.encoding.profile import bin_disagreement, bin_rows, profile_of
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare

ROWS = [
    row
    | {
        "owner": number % 4 == 0,
        "opened": f"2024-01-{number % 28 + 1:02}",
        "note": f"note on {number}th loan",
    }
    for number, row in enumerate(credit_rows(200))
]
DATASET = prepare(Table.from_rows(ROWS), target="risk", kinds={"note": "text"})
PROFILE = profile_of(DATASET.schema, DATASET.encoded, np.array([[1, 0], [0.6, 0.4]] * 100))


def test_the_training_rows_as_json_have_the_training_shares():
    bins = bin_rows(PROFILE, DATASET.schema, ROWS)
    assert list(bins) == ["age", "purpose", "savings", "owner", "opened"]
    for spread in PROFILE.columns:
        assert_allclose(np.bincount(bins[spread.name], minlength=len(spread.bins)) / 200, spread.shares)


def test_bins_by_eye():
    row = ROWS[0] | {"age": 500, "purpose": "boat", "savings": None, "owner": "yes", "opened": "1999-01-01"}
    found = bin_rows(PROFILE, DATASET.schema, [row])
    bins = [spread.bins[found[spread.name][0]] for spread in PROFILE.columns]
    assert [name.split()[0] for name in bins] == ["over", "other", "missing", "true", "up"]
    assert PROFILE.columns[3].shares == [0.75, 0.25, 0, 0]


def test_disagreement():
    assert PROFILE.disagreement.shares == [0.5, 0, 0, 0.5]
    assert bin_disagreement(PROFILE, [0, 1 / 7, 1 - 0.8, 1 / 3, 0.5]).tolist() == [0, 1, 1, 2, 3]
