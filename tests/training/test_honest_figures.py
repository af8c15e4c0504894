"""Where there is nothing to learn, held-out figures must say so."""

import numpy as np
import pytest

from truthserum.tables import Table
from truthserum_training.dataset import prepare_labelled
from truthserum_training.evaluation import headline
from truthserum_training.fitting import fit
from truthserum_training.options import Options


@pytest.mark.parametrize(("classes", "panel"), [("ab", "default"), ("abc", "ucm")])
def test_balanced_shuffled_labels_show_no_gain(classes, panel):
    random = np.random.default_rng(0)
    # Wide rows let any part that saw its own held-out labels remember them.
    table, labels = Table.from_matrix(random.normal(size=(240, 30))), random.permutation(240) % len(classes)
    figures = fit(prepare_labelled(table, labels, classes), Options(panel=panel)).bundle.manifest.figures
    assert headline(figures).startswith("Nothing")
    for rule in [*figures.rules.values(), *figures.proposals.values()]:
        assert rule.accuracy.value < 1 / len(classes) + 0.1
