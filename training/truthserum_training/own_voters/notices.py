"""Warning that a voter which came ready-made may know the training rows by heart."""

from collections.abc import Sequence

import numpy as np

from truthserum.arrays import Integers
from truthserum.measures.statistics import mcnemar
from truthserum.parsing import listed, shown
from truthserum.rules.majority import ABSTAIN

_NEARLY_FLAWLESS = 0.01
_CLEAR = 0.01


def seen_rows_notices(
    ready_made: Sequence[str], voters: Sequence[str], votes: Integers, labels: Integers
) -> list[str]:
    """`votes` is (held-out rows, voters). Under half the errors of the best other voter is suspicious."""
    if not ready_made:
        return []
    notices = [
        f"{listed(ready_made)} came ready-made. A voter that has learned from these rows is trusted too "
        "much, and makes the figures look too good: train on rows that it has not seen."
    ]
    wrong = dict(zip(voters, (votes != labels[:, None]).T, strict=True))
    others = [errors for name, errors in wrong.items() if name not in ready_made]
    best = min(others, key=np.count_nonzero, default=None)
    for name in ready_made:
        voted = votes[:, voters.index(name)] != ABSTAIN
        own = wrong[name][voted]
        if best is None:
            suspicious = own.sum() < _NEARLY_FLAWLESS * len(own)
        else:
            chance = mcnemar(int((best[voted] & ~own).sum()), int((own & ~best[voted]).sum()))
            suspicious = 2 * own.sum() < best[voted].sum() and chance < _CLEAR
        if suspicious:
            beside = (
                "" if best is None else f", where the best of the others gets {1 - best[voted].mean():.1%}"
            )
            notices.append(
                f"Voter {shown(name)} is suspiciously right: on {1 - own.mean():.1%} of the rows{beside}. "
                "Check that it was not trained on them."
            )
    return notices
