"""A short real training of each kind of network, by the command, and then a real server."""

import base64
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.service.servers import in_process, refused
from tests.support import run, write_csv
from truthserum.bundles.files import read_manifest

pytestmark = pytest.mark.networks

TOPICS = {
    "food": ["bread", "cheese", "soup", "pasta", "butter", "onion", "rice", "salad", "cake", "beans"],
    "sport": ["tennis", "rugby", "goal", "referee", "league", "match", "coach", "stadium", "golf", "team"],
}


def train(folder, labelled, unlabeled, *flags):
    data, more = write_csv(folder / "data.csv", labelled), write_csv(folder / "more.csv", unlabeled)
    options = ["--target", "y", "--name", "m", "--models", folder / "models", "--panel", "ucm"]
    return run("train", data, "--semi-supervised", "--unlabeled", more, *options, *flags)


def serving_without_pytorch(folder):
    for library in ("torch", "transformers"):
        (folder / f"{library}.py").write_text("raise SystemExit('The server imported a training library.')")
    environment = {"PYTHONPATH": os.fspath(folder)}
    return in_process(folder / "models", f"sqlite:///{folder}/audit.db", environment=environment)


def stripes(folder, count):
    random, rows = np.random.default_rng(0), []
    (folder / "photos").mkdir()
    for row in range(count):
        wave = np.sin(np.arange(24) * random.uniform(0.6, 1.2) + random.uniform(0, 6))
        pixels = 128 + 70 * (wave[:, None, None] if row % 2 else wave[None, :, None])
        pixels = pixels + random.normal(0, 15, (24, 24, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / "photos" / f"{row}.png")
        rows.append({"photo": f"photos/{row}.png", "y": "across" if row % 2 else "down"})
    return rows


def test_mixmatch_learns_from_paths_and_is_served_from_base64(tmp_path):
    rows = stripes(tmp_path, 92)
    unlabeled, test = [{"photo": row["photo"]} for row in rows[:72]], rows[72:]
    result = train(tmp_path, rows[:32], unlabeled, "--steps", 40, "--image-size", 16, "--mirror")
    assert "learned from 24 labelled rows and 40 unlabeled by MixMatch" in result.stderr
    assert "Training the network of 'photo'" in result.stderr
    assert [path.name for path in (tmp_path / "models" / "m").iterdir()] == ["1"]
    assert read_manifest(tmp_path / "models" / "m" / "1").figures.rows == 8

    data = write_csv(tmp_path / "test.csv", test)
    predicted = run("predict", data, "--model", "m", "--models", tmp_path / "models").stdout.splitlines()[1:]
    sent = [{"photo": base64.b64encode((tmp_path / row["photo"]).read_bytes()).decode()} for row in test]
    with serving_without_pytorch(tmp_path) as api:
        decisions = api.decide(sent)
        labels = [decision["label"] for decision in decisions]
        assert labels == [line.split(",")[0] for line in predicted]
        assert np.mean([label == row["y"] for label, row in zip(labels, test, strict=True)]) >= 0.9
        assert api.read(f"/explain/{decisions[0]['id']}")["votes"]["photo"] == test[0]["y"]
        assert len(api.decide([api.read("/models/m")["example"], {"photo": None}])) == 2
        refused(api.predict([{"photo": str(tmp_path / test[0]["photo"])}]), 422, "invalid_input")


def test_mixtext_learns_words_that_no_labelled_row_has_and_is_served(tmp_path):
    random = np.random.default_rng(0)

    def notes(count, words):
        topics = list(TOPICS) * (count // 2)
        return [{"note": " ".join(random.choice(TOPICS[topic][words], 4)), "y": topic} for topic in topics]

    test = notes(20, slice(5, None))
    flags = ["--type", "note=text", "--steps", 20, "--settle-by", "dmts"]
    result = train(tmp_path, notes(24, slice(5)), notes(16, slice(None)), *flags)
    assert "unlabeled by MixText, with views by word edits" in result.stderr

    with serving_without_pytorch(tmp_path) as api:
        labels = [decision["label"] for decision in api.decide([{"note": row["note"]} for row in test])]
        assert np.mean([label == row["y"] for label, row in zip(labels, test, strict=True)]) >= 0.9
        long, blank = api.decide([{"note": "soup and bread " * 5000}, {"note": None}])
        assert (long["label"], blank["warnings"][0]["code"]) == ("food", "missing")
    shutil.rmtree(tmp_path / "models")  # pytest keeps its last folders, and this bundle has 90 MB
