import shutil

import pytest

from tests.service.postgresql import Cluster, find_binaries
from tests.service.servers import in_thread
from tests.support import publish
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum.rules.guard import DISABLED, UNGUARDED

_STORES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]


@pytest.fixture(scope="session")
def cluster():
    if (binaries := find_binaries()) is None:
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    with Cluster(binaries) as started:
        yield started


def _new_store(request, folder):
    if request.param == "sqlite":
        yield f"sqlite:///{folder}/audit.db"
        return
    cluster = request.getfixturevalue("cluster")
    yield (url := cluster.new_database())
    cluster.drop_database(url)


@pytest.fixture(params=_STORES)
def audit_url(request, tmp_path):
    """An empty store of each kind."""
    yield from _new_store(request, tmp_path)


@pytest.fixture(scope="module", params=_STORES)
def module_audit_url(request, tmp_path_factory):
    yield from _new_store(request, tmp_path_factory.mktemp("store"))


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/audit.db"


@pytest.fixture(scope="session")
def bold_bundle(credit_bundle):
    """`credit` with two rules unguarded and the third disabled, so that each filter finds other rows."""
    guards = {"surprisingly_popular": UNGUARDED, "dmts": DISABLED, "ucm": UNGUARDED}
    manifest = credit_bundle.manifest.model_copy(update={"guards": guards, "policy": "surprisingly_popular"})
    return Bundle.of(manifest, credit_bundle.files)


@pytest.fixture(scope="session")
def two_versions(credit_bundle, bold_bundle, tmp_path_factory):
    """A repository in which version 2 of `credit` is the bold one. Do not change it."""
    root = tmp_path_factory.mktemp("two_versions")
    publish(credit_bundle, root, "credit")
    publish(bold_bundle, root, "credit")
    return root


@pytest.fixture(scope="session")
def referring_models(credit_bundle, tmp_path_factory):
    """A repository whose `credit` refers its less sure decisions. Do not change it."""
    referral = Referral(max_error=0.1, smallest_confidence=0.75)
    manifest, root = (
        credit_bundle.manifest.model_copy(update={"referral": referral}),
        tmp_path_factory.mktemp("referring"),
    )
    publish(Bundle.of(manifest, credit_bundle.files), root, "credit")
    return root


@pytest.fixture
def own_models(models_dir, tmp_path):
    return shutil.copytree(models_dir, tmp_path / "models")


@pytest.fixture(scope="session")
def api(models_dir, tmp_path_factory):
    """One server on SQLite, for tests that do not mind what else it has recorded."""
    with in_thread(models_dir, f"sqlite:///{tmp_path_factory.mktemp('store')}/audit.db") as served:
        yield served
