import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import run
from truthserum.bundles import repository as repository_module
from truthserum.bundles.repository import Repository
from truthserum.errors import BundleError, InputError
from truthserum.inference.model import Model


@pytest.fixture
def repository(models_dir, tmp_path):
    return Repository(shutil.copytree(models_dir, tmp_path / "models"))


def test_trainings_at_once_under_one_name_get_distinct_whole_versions(credit_bundle, tmp_path):
    repository = Repository(tmp_path)
    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(lambda _: repository.publish("credit", credit_bundle), range(12)))
    assert sorted(versions) == repository.versions("credit") == list(range(1, 13))
    assert {Model.load(repository.folder("credit", version)).hash for version in versions} == {
        credit_bundle.hash
    }


def test_no_version_is_visible_until_it_is_whole(credit_bundle, tmp_path, monkeypatch):
    repository, write, seen = Repository(tmp_path), repository_module._write_durably, []

    def write_and_look(path, content, **options):
        write(path, content, **options)
        seen.append(repository.names())

    monkeypatch.setattr(repository_module, "_write_durably", write_and_look)
    repository.publish("credit", credit_bundle)
    # The last write is to the history, which notes a version once it is there.
    assert seen == [[]] * (len(credit_bundle.as_bytes()) + 1) + [["credit"]]


@pytest.mark.parametrize("name", ["../x", "a/b", "", ".hidden", "a b", "a:1", "x" * 65, "a\n"])
def test_a_name_that_is_not_plain_is_refused(name, credit_bundle, tmp_path):
    with pytest.raises(InputError, match="cannot name a model"):
        Repository(tmp_path / "models").publish(name, credit_bundle)
    assert not list(tmp_path.iterdir())


def test_the_newest_is_served_unless_one_is_pinned(repository, credit_bundle):
    repository.publish("credit", credit_bundle)
    assert repository.resolve("credit") == 2
    run("pin", "credit:1", "--models", repository.root)
    assert repository.resolve("credit") == 1
    assert run("models", "--models", repository.root).stdout.split()[:2] == ["credit:1", "pinned"]
    run("unpin", "credit", "--models", repository.root)
    assert repository.resolve("credit") == 2


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("credit:7", "no version 7"),
        ("credit", "such as credit:1"),
        ("debit:1", "it holds credit"),
        ("credit:x", "'x'"),
    ],
)
def test_a_pin_that_cannot_be_says_why(repository, reference, cause):
    assert cause in run("pin", reference, "--models", repository.root, succeeds=False).stderr
    assert repository.pinned("credit") is None


def shift_bias(manifest):
    manifest["verdict"]["bias"][0] += 1


def alter_probe(manifest):
    manifest["probes"][0]["evidence"]["surprisingly_popular"][0] += 0.1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda manifest: manifest.update(format_version=99, voters=None), "format version 99"),
        (lambda manifest: manifest.pop("guards"), "damaged at guards"),
        (lambda manifest: manifest["file_hashes"].update({"../pinned": ""}), "outside the bundle"),
        (lambda manifest: manifest["schema"]["columns"].pop(), "cannot answer its probe rows"),
        (shift_bias, "answers its probe rows otherwise"),
        (alter_probe, "answers its probe rows otherwise"),
    ],
)
def test_a_damaged_manifest_is_refused_with_its_cause(repository, damage, cause):
    path = repository.folder("credit", 1) / "manifest.json"
    manifest = json.loads(path.read_text())
    damage(manifest)
    path.write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=cause):
        Model.load(path.parent)


def test_a_truncated_graph_is_refused_and_cannot_be_pinned(repository):
    path = repository.folder("credit", 1) / "panel.onnx"
    path.write_bytes(path.read_bytes()[:-10])
    assert (
        "panel.onnx is truncated"
        in run("pin", "credit:1", "--models", repository.root, succeeds=False).stderr
    )
