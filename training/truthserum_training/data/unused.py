"""Why a column is left out."""

from truthserum.features.schema import LeftOut
from truthserum_training.data.identifiers import is_unnamed
from truthserum_training.data.values import Values

_NEARLY_EMPTY = 0.05


def is_stray(values: Values, filled: int) -> bool:
    """Cells that spilt past the header's last name."""
    return is_unnamed(values.name) and filled < _NEARLY_EMPTY * len(values.cells) and values.table.has_header


def stray(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it has no name and is nearly empty")


def identifier(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is an identifier", identifier=True)


def empty(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is empty")


def constant(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is constant")
