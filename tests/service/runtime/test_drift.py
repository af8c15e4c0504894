import random

import pytest

from tests.service.servers import applications
from truthserum.inference.model import Model
from truthserum_service.runtime.drift import FEWEST_ROWS, MOST_ROWS, DriftMonitor


@pytest.fixture
def check(credit_bundle):
    random.seed(0)
    encoder = Model(credit_bundle).encoder
    monitor = DriftMonitor(credit_bundle.manifest.profile, encoder)

    def check(*requests):
        for rows in requests:
            monitor.add(encoder.encode_rows(rows))
        return monitor.check()

    return check


def in_cents(rows):
    return [row | {"savings": row["savings"] and 100 * row["savings"]} for row in rows]


def test_ordinary_rows_show_no_shift(check):
    for seed in range(1, 21):
        assert check(applications(FEWEST_ROWS, seed)[0]).shifted == {}


def test_a_few_rows_wait_for_more(check):
    rows = in_cents(applications(FEWEST_ROWS)[0])
    assert check(rows[1:]) is None
    assert list(check(rows[:1]).shifted) == ["savings"]
    assert check() is None


def test_a_lasting_shift_is_news_once_and_another_column_is_news_again(check):
    rows = in_cents(applications(200)[0])
    assert [check(rows).news for _ in range(3)] == [True, False, False]
    both = check([row | {"purpose": "yacht"} for row in rows])
    assert (both.news, sorted(both.shifted)) == (True, ["purpose", "savings"])


def test_the_sample_stands_for_all_rows_since_the_last_check(check):
    by_age = sorted(applications(4 * MOST_ROWS)[0], key=lambda row: row["age"])
    found = check(by_age[:700], by_age[700:])
    assert (found.rows, found.shifted) == (MOST_ROWS, {})
