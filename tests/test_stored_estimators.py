"""Estimators of every format version, as pickled then, must give the answers that they gave then.

Never make these fixtures again. Their rows are made up.
"""

import json
import lzma
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from truthserum.inference.model import Model

STORED = sorted((Path(__file__).parent / "stored").glob("estimator-*"))

# scikit-learn warns of its own voters, which no answer depends on.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpacked(folder):
    return lzma.decompress((folder / "estimator.pickle.xz").read_bytes())


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_estimator_opens_whole(folder, tmp_path):
    kept = json.loads((folder / "answers.json").read_text())
    rows = pd.DataFrame(kept["rows"])
    opened = pickle.loads(unpacked(folder))
    for classifier in (opened, pickle.loads(pickle.dumps(opened))):
        assert classifier.predict(rows).tolist() == kept["labels"]
        np.testing.assert_allclose(classifier.predict_proba(rows), kept["probabilities"], atol=1e-3)
        assert classifier.figures_.rules["verdict"].accuracy.value == kept["held_out_accuracy"]
        assert classifier.explain(rows)[0][1].contributions.label == kept["labels"][0]
        svm = classifier.named_estimators_.svm
        assert svm.predict(np.zeros((1, svm[-1].n_features_in_))).shape == (1,)
        assert clone(classifier).get_params()["panel"] == "default"
        version = classifier.save("credit", tmp_path)
        assert Model.load(tmp_path / "credit" / str(version)).hash == kept["bundle_hash"]


@pytest.mark.slow
def test_the_first_format_opens_in_a_program_that_has_imported_nothing():
    program = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).classes_)"
    shown = subprocess.check_output([sys.executable, "-c", program], input=unpacked(STORED[0]))
    assert shown.split() == [b"bad", b"good"]


def test_a_new_pickle_names_no_inner_module():
    content = pickle.dumps(pickle.loads(unpacked(STORED[0])))
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    assert {word for word in words if word.startswith("truthserum")} == {"truthserum_training"}
