"""Why a column is left out."""

from truthserum.encoding.schema import KEPT_PREFIX, LeftOut
from truthserum.tables import Table
from truthserum_training.dataset.identifiers import is_unnamed
from truthserum_training.dataset.values import Values

_NEARLY_EMPTY = 0.05


def is_stray(values: Values, filled: int) -> bool:
    """Cells that spilt past the header's last name."""
    return is_unnamed(values.name) and filled < _NEARLY_EMPTY * len(values.cells) and values.table.has_header


def is_from_audit(name: str, table: Table) -> bool:
    """What `audit export` adds with `--keep` and `--with-decisions`. The latter would leak the target."""
    has_decisions = "decision_id" in table.names and "decision_overturned" in table.names
    return name.startswith(KEPT_PREFIX) or (
        has_decisions
        and name.startswith("decision_")
        and table.names.index(name) >= table.names.index("decision_id")
    )


def from_audit(name: str) -> LeftOut:
    return LeftOut(name=name, reason="`audit export` added it")


def stray(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it has no name and is nearly empty")


def identifier(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is an identifier", identifier=True)


def group(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it names the groups", identifier=True)


def empty(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is empty")


def constant(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is constant")
