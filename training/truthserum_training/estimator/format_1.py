"""Reading estimators that the first release pickled.

Those pickles hold the bundle as objects of modules that have since moved. Stand-ins for the modules collect
the objects as plain data, from which the bundle's own bytes are written again.
"""

import sys
from types import ModuleType
from typing import Any

from pydantic_core import to_json

from truthserum.bundles.files import MANIFEST_FILE
from truthserum_training.panel import compressor

_MOVED = ("bundle", "figures", "manifest", "profile", "schema")


class _Fields:
    """Any dataclass or pydantic model of those modules."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.fields = state.get("__dict__", state)


def _stand_in(name: str) -> type[_Fields]:
    # Tools that search every module for attributes such as `__file__` must not find one.
    if name.startswith("_") or not name[0].isupper():
        raise AttributeError(name)
    return _Fields


def register_moved_modules() -> None:
    """A pickle names the estimator's class before its parts, so it is enough to call this on import."""
    for name in _MOVED:
        module = sys.modules[f"truthserum.{name}"] = ModuleType(f"truthserum.{name}")
        vars(module)["__getattr__"] = _stand_in
    sys.modules["truthserum_training.compressor"] = compressor


def bundle_bytes(bundle: _Fields) -> dict[str, bytes]:
    """What `Bundle.as_bytes` gives, with the very text of the manifest and so the same hash."""
    fields = bundle.fields["manifest"].fields
    manifest = {"schema" if name == "table_schema" else name: value for name, value in fields.items()}
    text = to_json(manifest, indent=1, fallback=lambda part: part.fields)
    return {**bundle.fields["files"], MANIFEST_FILE: text}
