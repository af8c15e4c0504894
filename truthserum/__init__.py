"""The core that training and serving share, the client of a server, `load` and `aggregate`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from truthserum.errors import (
    BundleError,
    ExportError,
    InputError,
    LimitError,
    NotFoundError,
    TrainingWarning,
    TruthSerumError,
)

if TYPE_CHECKING:
    from truthserum.aggregation.frames import aggregate
    from truthserum.api.aggregate import AggregateReply
    from truthserum.api.audit import OutcomesReply, Record, Scorecard
    from truthserum.api.client import Client
    from truthserum.api.messages import ModelDetail, ModelList, PredictReply
    from truthserum.decisions.explanation import Explanation
    from truthserum.decisions.reply import Decision, Reason, Reasons
    from truthserum.loading import LoadedModel, load

__all__ = [
    "AggregateReply",
    "BundleError",
    "Client",
    "Decision",
    "Explanation",
    "ExportError",
    "InputError",
    "LimitError",
    "LoadedModel",
    "ModelDetail",
    "ModelList",
    "NotFoundError",
    "OutcomesReply",
    "PredictReply",
    "Reason",
    "Reasons",
    "Record",
    "Scorecard",
    "TrainingWarning",
    "TruthSerumError",
    "aggregate",
    "load",
]

_ON_DEMAND = {
    "aggregation.frames": ["aggregate"],
    "api.aggregate": ["AggregateReply"],
    "api.audit": ["OutcomesReply", "Record", "Scorecard"],
    "api.client": ["Client"],
    "api.messages": ["ModelDetail", "ModelList", "PredictReply"],
    "decisions.explanation": ["Explanation"],
    "decisions.reply": ["Decision", "Reason", "Reasons"],
    "loading": ["LoadedModel", "load"],
}
"""Imported on first use, so that a server loads no HTTP client, and a client no onnxruntime."""

# onnxruntime reads this once, on import, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    for module, names in _ON_DEMAND.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
