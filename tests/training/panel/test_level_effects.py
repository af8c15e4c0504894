import numpy as np
import pytest

from truthserum.inference.graphs import Graph
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.level_effects import write_level_effects
from truthserum_training.panel.level_effects import LevelColumn, fit_level_effects

COLUMNS = [LevelColumn(range(at, at + 1)) for at in range(2)]


def products(rows, classes, seed):
    """A code with 600 levels in no useful order, each of which leans to one class, and a number."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    codes, leaning = fixed.permutation(100_000)[:600], fixed.integers(classes, size=600)
    product = random.integers(600, size=rows)
    labels = np.where(random.random(rows) < 0.7, leaning[product], random.integers(classes, size=rows))
    return np.column_stack([codes[product] / 7000, random.normal(size=rows)]).astype(np.float32), labels


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_codes_that_are_read_as_numbers_tell_their_levels_effects_in_the_graph_too(classes):
    features, labels = products(4000, classes, seed=1)
    effects, _ = fit_level_effects(COLUMNS, features, labels, classes=classes, groups=None)
    fresh, truth = products(1000, classes, seed=2)
    fresh[0, 0] = -1  # a level that training did not see
    widened = effects.added_to(fresh)
    guessed = widened[:, 2] > 0 if classes == 2 else widened[:, 2 : 2 + classes].argmax(axis=1)
    assert (guessed == truth).mean() > 0.65
    assert not widened[0, 2:].any()

    graph = GraphBuilder()
    written = write_level_effects(graph, effects, graph.input("features", np.float32, [None, 2]))
    graph.output("widened", written, np.float32, [None, widened.shape[1]])
    assert Graph(graph.serialise()).run(["widened"], {"features": fresh})[0] == pytest.approx(widened)


def test_a_rows_own_label_does_not_show_in_its_features():
    features, labels = products(4000, 2, seed=1)
    # Each of these rows has a level of its own, so only a leak could tell its label.
    features[:1000, 0] = 100 + np.random.default_rng(0).permutation(1000)
    _, added = fit_level_effects(COLUMNS, features, labels, classes=2, groups=None)
    assert added[1000:].any()
    assert not added[:1000].any()


def test_levels_that_say_nothing_get_no_features():
    features, labels = products(6000, 2, seed=1)
    noise = np.random.default_rng(0).permutation(labels)
    assert not fit_level_effects(COLUMNS, features, noise, classes=2, groups=None)[0].lookups


def test_two_columns_of_codes_that_each_tell_the_label_are_also_a_pair():
    random = np.random.default_rng(0)
    seller = random.integers(100, size=3000)
    product = (seller * 3 + random.integers(12, size=3000)) % 300
    scores = random.normal(0, 1.5, 100)[seller] + random.normal(0, 1.5, 300)[product]
    labels = (scores + random.logistic(size=3000) > 0).astype(int)
    features = np.column_stack([seller, product]).astype(np.float32)
    effects, _ = fit_level_effects(COLUMNS, features, labels, classes=2, groups=None)
    assert [len(lookup.columns) for lookup in effects.lookups] == [1, 1, 2]
