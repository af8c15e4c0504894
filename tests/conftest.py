"""Fixtures import late, since xdist starts no worker until it has loaded this file."""

import gc

import pytest

import truthserum  # noqa: F401  It turns off the telemetry of onnxruntime, which some tests import.

# Importing and collecting make many objects and little garbage.
gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def credit_bundle():
    """The `ucm` panel on made-up loan applications."""
    from tests.support import credit_rows, fit_rows

    return fit_rows(credit_rows(300), target="risk", panel="ucm")


@pytest.fixture(scope="session")
def models_dir(credit_bundle, tmp_path_factory):
    """A repository with version 1 of `credit`. Copy it before changing it."""
    from tests.support import publish

    root = tmp_path_factory.mktemp("models")
    publish(credit_bundle, root, "credit")
    return root


@pytest.fixture(scope="session")
def cascade_models(tmp_path_factory):
    """A repository with version 1 of `judge`. Copy it before changing it."""
    from tests.cascades import publish_cascade

    return publish_cascade(tmp_path_factory.mktemp("cascade"))
