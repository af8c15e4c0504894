"""What `train` and the report say of a jury."""

from truthserum.measures.jury import JuryFigures
from truthserum.parsing import listed

_MOST_GROUPS = 5


def jury_lines(jury: JuryFigures) -> list[str]:
    """For the terminal. The report has every voter."""
    best = jury.jurors[0]
    lines = [
        f"Near copies, which share their weight: {listed(group)}." for group in jury.copies[:_MOST_GROUPS]
    ]
    if not jury.measured and best.accuracy is not None:
        lines.insert(0, f"The most reliable voter is {best.name!r}, at an estimated {best.accuracy:.1%}.")
    return lines
