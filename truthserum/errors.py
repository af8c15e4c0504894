"""Errors that a user can fix. The command line prints them; the server answers with them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Detail:
    """One fault, located as closely as is known. Rows count from 0."""

    row: int | None = None
    column: str | None = None
    message: str


class TruthSerumError(Exception):
    """One sentence that names the cause and the fix, with a stable `code` and an HTTP `status`."""

    code = "error"
    status = 400

    def __init__(self, message: str, details: Sequence[Detail] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.details = tuple(details)


class InputError(TruthSerumError, ValueError):
    """A file, row or option that cannot be used as given."""

    code = "invalid_input"
    status = 422


class LimitError(InputError):
    """Input past a stated limit."""

    code = "too_large"
    status = 413


class NotFoundError(TruthSerumError, LookupError):
    """No such model, version or decision."""

    code = "not_found"
    status = 404


class BundleError(TruthSerumError):
    """A bundle that is damaged, or too new for this release."""

    code = "broken_bundle"
    status = 503


class ExportError(TruthSerumError):
    """A voter that ONNX cannot reproduce."""

    code = "export_failed"


class TrainingWarning(UserWarning):
    """One of training's notices, as the scikit-learn estimator raises it."""
