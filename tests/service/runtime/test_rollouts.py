import json
import shutil

import pytest

from tests.service.servers import in_thread, refused
from tests.support import publish
from truthserum.bundles.repository import Repository
from truthserum.errors import BundleError, InputError, NotFoundError
from truthserum_service.runtime.registry import SPARE_VERSIONS, Registry


def truncate_graph(folder):
    graph = max(folder.glob("*.onnx"))
    graph.write_bytes(graph.read_bytes()[:100])


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


DAMAGE = {
    "truncated": truncate_graph,
    "probe": lambda folder: edit_manifest(
        folder, lambda manifest: manifest["probes"][0]["evidence"].update(ucm=[9, 9])
    ),
    "format version 99": lambda folder: edit_manifest(
        folder, lambda manifest: manifest.update(format_version=99)
    ),
}


def following(root, default=None):
    registry = Registry(Repository(root), default)
    registry.refresh()
    return registry


def served_version(registry):
    registry.refresh()
    return registry.current("credit").version


def test_a_new_version_a_pin_and_an_unpin_are_followed(own_models, bold_bundle):
    registry = following(own_models)
    publish(bold_bundle, own_models, "credit")
    assert served_version(registry) == 2
    registry.repository.pin("credit", 1)
    assert served_version(registry) == 1
    assert registry.load("credit", 2).model.hash == bold_bundle.hash
    registry.repository.unpin("credit")
    assert served_version(registry) == 2


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_broken_bundle_is_reported_once_and_the_old_version_goes_on(own_models, cause, caplog):
    registry, second = following(own_models), own_models / "credit" / "2"
    DAMAGE[cause](shutil.copytree(own_models / "credit" / "1", second))

    assert served_version(registry) == served_version(registry) == 1

    assert [record.message for record in caplog.records].count("bundle_broken") == 1
    assert cause in registry.broken["credit"].error
    assert str(own_models) not in registry.broken["credit"].error
    with pytest.raises(BundleError, match=cause):
        registry.load("credit", 2)
    assert served_version(following(own_models)) == 1

    shutil.copytree(own_models / "credit" / "1", second, dirs_exist_ok=True)
    assert (served_version(registry), registry.broken) == (2, {})


@pytest.mark.parametrize("pin", ["7", "latest"])
def test_a_bad_pin_changes_nothing_that_is_served_and_nothing_else_is_served_for_it(own_models, pin):
    registry = following(own_models)
    (own_models / "credit" / "pinned").write_text(pin)
    assert served_version(registry) == 1
    assert "credit" in registry.broken
    assert following(own_models).served == {}


def test_a_removed_model_goes_but_a_vanished_repository_takes_none_with_it(own_models):
    shutil.copytree(own_models / "credit", own_models / "debit")
    registry = following(own_models)
    with pytest.raises(InputError, match="credit, debit"):
        registry.current(None)
    assert following(own_models, "debit").current(None).name == "debit"

    shutil.rmtree(own_models / "debit")
    registry.refresh()
    with pytest.raises(NotFoundError):
        registry.current("debit")
    shutil.rmtree(own_models)
    assert served_version(registry) == 1


def test_only_a_few_older_versions_stay_loaded(own_models):
    older = range(1, SPARE_VERSIONS + 2)
    for version in older:
        shutil.copytree(own_models / "credit" / "1", own_models / "credit" / str(version + 1))
    registry = following(own_models)
    assert [registry.load("credit", version).version for version in older] == list(older)
    assert [version for version in older if registry.at_hand("credit", version)] == list(older[1:])


def test_a_server_with_no_sound_model_is_live_but_not_ready(models_dir, sqlite_url, tmp_path):
    root = tmp_path / "models"
    with in_thread(root, sqlite_url) as api:
        assert api.read("/health/live") == {"status": "live"}
        refused(api.get("/health/ready"), 503, "not_ready")
        refused(api.predict(), 503, "not_ready")
        assert api.records() == []

        staged = shutil.copytree(models_dir, tmp_path / "staged")
        truncate_graph(staged / "credit" / "1")
        staged.rename(root)
        api.service.models.refresh()
        assert "truncated" in refused(api.get("/health/ready"), 503, "broken_bundle")["error"]
        assert [(fault["name"], fault["version"]) for fault in api.read("/models")["broken"]] == [
            ("credit", 1)
        ]
        assert 'truthserum_bundle_broken{model="credit"} 1.0' in api.get("/metrics").text

        shutil.copytree(models_dir / "credit" / "1", root / "credit" / "2")
        api.service.models.refresh()
        assert api.ready()
        assert api.predict().json()["version"] == 2
