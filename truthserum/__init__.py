"""The core that training and serving share."""

import os

# onnxruntime reads this once, on import, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
