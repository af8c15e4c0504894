"""Offline: fit a panel, its rules and its verdict, and export them as a bundle."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truthserum_training.estimator import TruthSerumClassifier

__all__ = ["TruthSerumClassifier"]


def __getattr__(name: str) -> object:
    # On demand, so that a worker process that fits one voter does not load the whole package.
    if name == "TruthSerumClassifier":
        from truthserum_training.estimator import TruthSerumClassifier

        return TruthSerumClassifier
    # The default panel's fitted voters hold one, and so do their pickles.
    if name == "Compressor":
        from truthserum_training.panel.compressor import Compressor

        return Compressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
