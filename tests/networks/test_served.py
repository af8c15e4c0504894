"""A short real training of each kind of network, by the command, and then a real server."""

import base64
import shutil

import numpy as np
import pytest
from PIL import Image

import truthserum
from tests.service.servers import in_process, refused
from tests.service.serving_libraries import serving_environment
from tests.support import run, write_csv
from truthserum.bundles.files import read_manifest
from truthserum_training.semi_supervised.settings import TEXT_ENCODER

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
    python = serving_environment(folder / "serving")
    return in_process(folder / "models", f"sqlite:///{folder}/audit.db", python=python)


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
    assert {path.name for path in (tmp_path / "models" / "m").iterdir()} == {"1", "history.jsonl"}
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


def notes(count, words, random):
    topics = list(TOPICS) * (count // 2)
    return [{"note": " ".join(random.choice(TOPICS[topic][words], 4)), "y": topic} for topic in topics]


def test_mixtext_learns_words_that_no_labelled_row_has_and_is_served(tmp_path):
    random = np.random.default_rng(0)
    test = notes(20, slice(5, None), random)
    flags = ["--type", "note=text", "--steps", 20, "--settle-by", "dmts"]
    result = train(tmp_path, notes(24, slice(5), random), notes(16, slice(None), random), *flags)
    assert "unlabeled by MixText, with views by word edits" in result.stderr

    with serving_without_pytorch(tmp_path) as api:
        labels = [decision["label"] for decision in api.decide([{"note": row["note"]} for row in test])]
        assert np.mean([label == row["y"] for label, row in zip(labels, test, strict=True)]) >= 0.9
        long, blank = api.decide([{"note": "soup and bread " * 5000}, {"note": None}])
        assert (long["label"], blank["warnings"][0]["code"]) == ("food", "missing")
    shutil.rmtree(tmp_path / "models")  # pytest keeps its last folders, and this bundle has 90 MB


def train_frozen(folder, rows, *flags, succeeds=True):
    data = write_csv(folder / "data.csv", rows)
    options = ["--target", "y", "--name", "m", "--models", folder / "models", "--panel", "ucm"]
    return run("train", data, *options, *flags, succeeds=succeeds)


def test_a_frozen_text_encoder_knows_words_that_no_row_has_and_takes_pseudo_labels(tmp_path):
    random = np.random.default_rng(0)
    test = notes(20, slice(5, None), random)
    rows = notes(24, slice(5), random) + [row | {"y": None} for row in notes(30, slice(5), random)]
    assert "try --text-encoder" in train_frozen(tmp_path, rows, "--type", "note=text").stderr
    result = train_frozen(tmp_path, rows, "--type", "note=text", "--semi-supervised", "--steps", 0)
    assert "is read by the pretrained encoder 'all-MiniLM-L6-v2', frozen" in result.stderr
    assert "The pseudo-labels of" in result.stdout
    assert read_manifest(tmp_path / "models" / "m" / "2").figures.rows == 24
    with serving_without_pytorch(tmp_path) as api:
        labels = [decision["label"] for decision in api.decide([{"note": row["note"]} for row in test])]
    assert np.mean([label == row["y"] for label, row in zip(labels, test, strict=True)]) >= 0.9
    shutil.rmtree(tmp_path / "models")


def test_a_frozen_text_encoder_stands_beside_other_columns(tmp_path):
    random = np.random.default_rng(0)
    rows = [row | {"size": random.normal()} for row in notes(24, slice(5), random)]
    train_frozen(tmp_path, rows, "--type", "note=text", "--text-encoder", TEXT_ENCODER)
    ((decision, _),) = truthserum.load("m", tmp_path / "models").explain(
        [{"note": "golf", "size": 0}], reasons=1
    )
    assert (decision.label, decision.reasons[0].column) == ("sport", "note")
    shutil.rmtree(tmp_path / "models")


@pytest.mark.parametrize("family", ["ViT", "ResNet"])
def test_a_frozen_image_encoder_from_a_folder_is_served(tmp_path, family):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {
        "ViT": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8},
        "ResNet": {"embedding_size": 16, "hidden_sizes": [32], "depths": [1]},
    }[family]
    config = getattr(transformers, f"{family}Config")(**sizes)
    getattr(transformers, f"{family}Model")(config).save_pretrained(tmp_path / "encoder")
    (tmp_path / "encoder" / "preprocessor_config.json").write_text('{"image_mean": [0.4, 0.5, 0.6]}')
    rows = []
    for row, colour in enumerate(np.random.default_rng(0).integers(60, size=(30, 3))):
        Image.new("RGB", (9, 9), tuple(colour + np.roll([190, 0, 0], row % 2))).save(tmp_path / f"{row}.png")
        rows.append({"photo": f"{row}.png", "y": ["red", "green"][row % 2]})
    train_frozen(tmp_path, rows[:20], "--image-encoder", tmp_path / "encoder", "--image-size", 24)
    sent = [{"photo": base64.b64encode((tmp_path / row["photo"]).read_bytes()).decode()} for row in rows[20:]]
    with serving_without_pytorch(tmp_path) as api:
        assert [decision["label"] for decision in api.decide(sent)] == [row["y"] for row in rows[20:]]


def test_an_encoder_of_the_wrong_kind_or_with_no_column_is_refused(tmp_path):
    rows, flags = stripes(tmp_path, 12), ["--image-encoder", TEXT_ENCODER]
    assert "does not take an image" in train_frozen(tmp_path, rows, *flags, succeeds=False).stderr
    rows = [{"x": number % 5, "y": row["y"]} for number, row in enumerate(rows)]
    assert "no column to read" in train_frozen(tmp_path, rows, *flags, succeeds=False).stderr
