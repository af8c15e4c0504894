"""Many voters that share their mistakes, as language models do."""

import numpy as np
import pytest

from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.files import Bundle
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.cascade.settings import CascadeSettings
from truthserum_training.dataset.preparing import prepare
from truthserum_training.evaluation.replaying import replay
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

pytestmark = pytest.mark.slow

VOTERS, LABELS = list("abcdefghi"), np.array(["fail", "pass"])


def votes(count, seed):
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=count)
    seen = 2 * truth - 1 + random.normal(0, 0.7, count)
    columns = {voter: LABELS[(seen + random.normal(0, 0.8, count) > 0).astype(int)] for voter in VOTERS}
    return Table.from_columns(columns | {"truth": LABELS[truth]})


def trained(**roles):
    unused = {"url": "http://127.0.0.1:1", "model": "recorded"}
    jury = JuryFile(labels=LABELS.tolist(), prompt="{text}", voters=dict.fromkeys(VOTERS, unused))
    dataset = prepare(table := votes(800, 0), votes=VOTERS, **roles)
    settings = CascadeSettings.of(jury, None, dataset, table)
    return fit(dataset, Options(panel="none", cascade=settings)).bundle


def replayed(model):
    fresh = votes(4000, 1)
    return replay(model, fresh, model.encoder.encode_table(fresh), None)


def test_with_no_labels_it_still_stops_early():
    figures = replayed(Model(trained(target=None, ignore=["truth"]))).figures
    assert figures.served.score.value >= 0.995
    assert figures.calls < 7.5


def test_the_bundle_serves_the_confidence_that_training_calibrated_and_stops_where_it_chose():
    model = Model(bundle := trained(target="truth"))
    manifest, fresh = model.manifest, model.encoder.encode_table(votes(4000, 1))
    plain = manifest.model_copy(update={"verdict": manifest.verdict.model_copy(update={"scales": None})})
    uncalibrated = Model(Bundle.of(plain, bundle.files))
    assert model.lead(fresh).tolist() == uncalibrated.lead(fresh).tolist()
    whole = np.mean(model.decide(fresh).confidence)
    gaps = [abs(replayed(one).decisions.confidence.mean() - whole) for one in (model, uncalibrated)]
    assert gaps[0] < gaps[1]
