"""What `train` and the report say of a jury."""

from truthserum.measures.jury import JuryFigures
from truthserum.measures.objective import Objective
from truthserum.parsing import listed

_MOST_GROUPS = 5


def smallest_sentence(jury: JuryFigures, objective: Objective) -> str:
    if (smallest := jury.smallest) is not None:
        count = len(smallest.voters)
        return (
            f"The smallest jury within half a point of the whole has {count} of the {len(jury.jurors)} "
            f"voters: {listed(smallest.voters, count)}. Its {objective.title} on held-out rows is "
            f"{objective.shown(smallest.score)}, against {objective.shown(smallest.whole_score)}."
        )
    if not jury.measured:
        return "Finding a smaller jury that does as well takes true labels for 100 rows or more."
    return (
        "No smaller jury was found to come within half a point of the whole. The search takes 100 held-out "
        "rows, and voters that vote on most rows."
    )


def jury_lines(jury: JuryFigures, objective: Objective) -> list[str]:
    """For the terminal. The report has every voter."""
    best = jury.jurors[0]
    lines = [
        f"Near copies, which share their weight: {listed(group)}." for group in jury.copies[:_MOST_GROUPS]
    ]
    if not jury.measured and best.accuracy is not None:
        lines.insert(0, f"The most reliable voter is {best.name!r}, at an estimated {best.accuracy:.1%}.")
    return [*lines, smallest_sentence(jury, objective)]
