import pytest

from tests.cascades import publish_cascade
from tests.support import credit_rows, fit_rows, publish


@pytest.fixture(scope="session")
def credit_bundle():
    """The `ucm` panel on made-up loan applications."""
    return fit_rows(credit_rows(300), target="risk", panel="ucm")


@pytest.fixture(scope="session")
def models_dir(credit_bundle, tmp_path_factory):
    """A repository with version 1 of `credit`. Copy it before changing it."""
    root = tmp_path_factory.mktemp("models")
    publish(credit_bundle, root, "credit")
    return root


@pytest.fixture(scope="session")
def cascade_models(tmp_path_factory):
    """A repository with version 1 of `judge`. Copy it before changing it."""
    return publish_cascade(tmp_path_factory.mktemp("cascade"))
