"""Reading a manifest of format 2, which is never rewritten on disk."""

from typing import Any


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The same manifest in today's form. A model that has no figures was trained with no true labels."""
    verdict = manifest["verdict"]
    return manifest | {"verdict": verdict and verdict | {"calibrated": manifest["figures"] is not None}}
