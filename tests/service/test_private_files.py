import os
import stat

import pytest

from tests.service.servers import in_thread
from tests.support import publish, run


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(paths):
    return {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in paths}


@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o660, 0o660)])
def test_the_store_and_its_exports_are_closed_to_other_users(models_dir, sqlite_url, tmp_path, before, after):
    if before is not None:
        for name in ("audit.db", "audit.db-lock", "rows.csv"):
            (tmp_path / name).touch()
            (tmp_path / name).chmod(before)
    with in_thread(models_dir, sqlite_url) as api:
        api.decide()
        run("audit", "export", "--output", tmp_path / "rows.csv", "--audit-url", sqlite_url)
        assert len(files := list(tmp_path.glob("audit.db*"))) == 4
        assert modes(files) == {after}
        assert modes([tmp_path / "rows.csv"]) == {0o600}


@pytest.mark.parametrize(("root", "folder", "file"), [(0o755, 0o700, 0o600), (0o2755, 0o750, 0o640)])
def test_a_bundle_is_private_unless_the_repository_is_a_groups(credit_bundle, tmp_path, root, folder, file):
    tmp_path.chmod(root)
    publish(credit_bundle, tmp_path, "credit")
    assert modes([tmp_path / "credit" / "1"]) == {folder}
    assert modes((tmp_path / "credit" / "1").iterdir()) == {file}
