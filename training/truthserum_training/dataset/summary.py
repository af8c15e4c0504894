"""What was inferred, in plain lines for `train` to print."""

from truthserum.encoding.schema import KINDS, Schema
from truthserum.parsing import shown

_MOST_NAMES = 30


def describe_columns(schema: Schema) -> list[str]:
    """One line for each kind of column, and one for each reason to leave some out."""
    groups = schema.names_by_use()
    target = "No target" if schema.target is None else f"Target {shown(schema.target)}"
    return [
        f"{target}, {len(schema.classes)} classes: {_listed(schema.classes)}",
        *(f"{title} ({len(names)}): {_listed(names)}" for title, names in groups.items()),
        f"To change a column's kind, pass --type COLUMN=KIND ({', '.join(KINDS)}).",
    ]


def _listed(names: list[str]) -> str:
    listed = ", ".join(
        name if name.isprintable() and len(name) <= 120 else shown(name) for name in names[:_MOST_NAMES]
    )
    return listed + (f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else "")
