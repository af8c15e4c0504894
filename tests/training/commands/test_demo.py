from dataclasses import replace

import numpy as np
import pytest

from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.commands.demo import OPTIONS, patients
from truthserum_training.dataset.preparing import prepare
from truthserum_training.evaluation import measure
from truthserum_training.pipeline.fitting import fit


@pytest.mark.slow
def test_the_demos_overturns_pay_on_unseen_patients_for_nine_seeds_in_ten():
    learned, unseen = patients()[:300], patients()[300:]
    dataset, paid = prepare(Table.from_rows(learned), target="progression"), 0
    for seed in range(10):
        model = Model(fit(dataset, replace(OPTIONS, seed=seed)).bundle)
        rules = measure(
            model.decide(model.encoder.encode_rows(unseen)),
            np.array([model.classes.index(row["progression"]) for row in unseen]),
            classes=model.classes,
            voters=model.voters,
            objective=model.manifest.objective,
        ).rules
        fixed_by_a_paper = sum(
            rules[rule].against_majority.fixed for rule in ("surprisingly_popular", "dmts")
        )
        paid += rules["verdict"].against_majority.gain.value > 0 and fixed_by_a_paper > 0
    assert paid >= 9
