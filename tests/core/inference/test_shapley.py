from itertools import combinations
from math import comb

import numpy as np
import pytest

from truthserum.inference.shapley import Walks, shapley_values


def estimated(score, row, baseline):
    return shapley_values(
        lambda starts, own: score(np.where(own, row, baseline[starts])),
        Walks.planned(*baseline.shape),
        differs=baseline != row,
        of_baseline=score(baseline),
        of_row=score(row[None])[0],
    )


def by_definition(score, row, baseline):
    columns, values = len(row), np.zeros(len(row))

    def worth(known):
        return score(np.where(np.isin(np.arange(columns), known), row, baseline)).mean()

    for column in range(columns):
        for size in range(columns):
            for known in combinations(set(range(columns)) - {column}, size):
                values[column] += (worth([*known, column]) - worth(known)) / columns / comb(columns - 1, size)
    return values


def tangled(rows):
    return np.tanh(rows.prod(axis=1)) + rows.max(axis=1)


def pairwise(rows):
    return rows[:, 0] * rows[:, 1] - 2 * rows[:, 2] * rows[:, 5] + rows[:, 3] ** 2


@pytest.mark.parametrize(("score", "columns"), [(tangled, 1), (tangled, 4), (pairwise, 7)])
def test_values_are_exact_for_few_columns_and_for_interactions_of_two(score, columns):
    row, *baseline = np.random.default_rng(0).integers(-1, 3, size=(17, columns)).astype(float)
    baseline = np.array([row, *baseline[1:]])
    assert estimated(score, row, baseline) == pytest.approx(by_definition(score, row, baseline))


@pytest.mark.parametrize("columns", [9, 300])
def test_values_add_up_and_a_column_that_is_not_read_gets_nothing(columns):
    def score(rows):
        return tangled(rows[:, 1:])

    drawn = np.random.default_rng(0).normal(size=(5, columns))
    values = estimated(score, drawn[0], drawn[1:])
    assert values.sum() == pytest.approx(score(drawn[:1])[0] - score(drawn[1:]).mean())
    assert values[0] == 0
