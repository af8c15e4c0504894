"""The core that training and serving share, and the client of a truthserum server."""

import os
from typing import TYPE_CHECKING

from truthserum.errors import TruthSerumError

if TYPE_CHECKING:
    from truthserum.api.client import Client

__all__ = ["Client", "TruthSerumError"]

# onnxruntime reads this once, on import, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    # On demand, so that a server does not load an HTTP client.
    if name == "Client":
        from truthserum.api.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
