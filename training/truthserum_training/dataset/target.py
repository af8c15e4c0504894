"""The classes of a target, or of outside votes, and each row's label."""

from collections.abc import Sequence

import numpy as np

from truthserum.arrays import Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CLASSES
from truthserum.parsing import shown
from truthserum.parsing.labels import by_class, most_common
from truthserum.parsing.words import PLACEHOLDERS, is_numeral, key_of
from truthserum_training.dataset.values import Values

UNLABELED = -1
_FEW_CLASSES = 20
_RARE = 5


def find_classes(values: Values, *, listed: bool, jury: bool) -> list[str]:
    """Each class of a target in its most common spelling, in order. The user may have `listed` them too.

    The checked items of a `jury` may all be of one class, since its votes name the others.
    """
    classes, title = by_class(values.spellings()), f"The target {values.title}"
    labels = list(map(most_common, classes))
    rows = sum(found.total() for found in classes)
    if len(labels) == 1 and (blanks := len(values.cells) - rows):
        if jury:
            return labels
        raise InputError(
            f"{title} has only one class, {shown(labels[0])}, since its blank cells ({blanks:,}) are taken "
            "as unlabeled rows. If a blank is the other class, as in a tick box, fill the blanks with a word "
            "such as 'no'."
        )
    _check_count(labels, rows, title)
    # R writes NA for a missing label. Among codes such as EU it is a code.
    if "NA" in labels and not listed and sum(label.isupper() for label in labels) == 1:
        raise InputError(
            f"{title} holds 'NA', which may be a class or a missing label. Pass --missing NA if those rows "
            "have no label, and otherwise list the classes with --labels."
        )
    return labels


def _check_count(labels: Sequence[str], rows: int, title: str) -> None:
    count, meant = len(labels), set(map(key_of, labels)) - PLACEHOLDERS
    if count < 2:
        holds = f"only one class, {shown(labels[0])}" if count else "no labels"
        raise InputError(f"{title} has {holds}: training needs two classes or more.")
    numeric = bool(meant) and all(map(is_numeral, meant))
    fractions = numeric and any("." in key for key in meant)
    scattered = count > rows / 2 and count > 5
    if numeric and (scattered or (count > _FEW_CLASSES and (fractions or count > rows / 5))):
        raise InputError(
            f"{title} holds continuous numbers ({count:,} different values), not classes: "
            "cut them into bands, or choose another target."
        )
    if count > MAX_CLASSES:
        raise LimitError(f"{title} has {count:,} classes; the limit is {MAX_CLASSES}.")
    if scattered:
        raise InputError(f"{title} has {count:,} different values in {rows:,} rows, too many to be classes.")


def read_labels(values: Values, classes: Sequence[str]) -> Integers:
    """Each row's class, or UNLABELED where it is blank. `classes` were found in these values."""
    positions = map(ClassFinder(classes).position, values.distinct)
    labels = np.array([UNLABELED if found is None else found for found in positions], dtype=np.int64)
    return labels[values.codes]


def label_notices(labels: Integers, classes: Sequence[str]) -> list[str]:
    notices = []
    if blank := int((labels == UNLABELED).sum()):
        notices.append(
            f"{blank:,} of {len(labels):,} rows have a blank target: they are used as unlabeled rows."
        )
    counts = np.bincount(labels[labels != UNLABELED], minlength=len(classes)).tolist()
    rare = [
        f"{shown(label)} ({count} {'row' if count == 1 else 'rows'})"
        for label, count in zip(classes, counts, strict=True)
        if count < _RARE
    ]
    if rare:
        some = ", ".join(rare[:10]) + (f" and {len(rare) - 10} more" if rare[10:] else "")
        notices.append(f"Rare classes are kept, but will seldom be predicted: {some}.")
    return notices
