"""Columns of outside votes, which must hold classes."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError
from truthserum.parsing import listed, shown
from truthserum.parsing.words import is_numeral, spelling_of
from truthserum_training.dataset.target import find_classes
from truthserum_training.dataset.values import Values

_FEW_GRADES = 5
_MORE_THAN_STRAY = 0.01


def check_votes(votes: Values, classes: Sequence[str]) -> None:
    """A column of which most cells name no class would abstain on most rows, unnoticed."""
    finder = ClassFinder(classes)
    cast = {key: count for key, count in votes.filled.items() if not finder.is_blank(key)}
    stray = {key: count for key, count in cast.items() if finder.position(key) is None}
    if 2 * sum(stray.values()) <= sum(cast.values()):
        return
    if _fractions(votes):
        _refuse_scores(votes, classes[-1])
    raise InputError(
        f"Most cells of {votes.title}, such as {shown(next(iter(stray)))}, are none of the classes "
        f"({listed(classes)}): spell its votes as those, or take it out of --votes."
    )


def classes_of_votes(votes: Sequence[Values], scored: Sequence[str]) -> list[str]:
    """With no target, the classes are those that were voted for and those that have scores."""
    for column in votes:
        if len(_fractions(column)) > _FEW_GRADES:
            _refuse_scores(column, "CLASS")
    classes = find_classes(votes, "The table of votes") if votes else []
    for label in scored:
        if ClassFinder(classes).position(label) is None:
            classes.append(spelling_of(label))
    if len(classes) < 2:
        raise InputError("With no --target, the classes are those of --scores: name two or more.")
    return classes


def classes_without_labels(votes: Sequence[Values], classes: Sequence[str]) -> list[str]:
    """A few labels can miss a class. It shows in that most voters give it more than a stray vote."""
    finder, backers, spellings = ClassFinder(classes), Counter[str](), {}
    for column in votes:
        for key, found in column.spellings().items():
            if found.total() >= _MORE_THAN_STRAY * len(column.cells):
                backers[key] += 1
                spellings[key] = found.most_common(1)[0][0]
    return [
        spellings[key]
        for key, count in sorted(backers.items())
        if count > max(1, len(votes) / 2) and finder.position(key) is None and not finder.is_blank(key)
    ]


def _fractions(votes: Values) -> list[float]:
    """The distinct numbers strictly between 0 and 1."""
    texts = {key: 100 if key.endswith("%") else 1 for key in votes.filled}
    numbers = [
        float(key.rstrip("% ").replace(",", ".")) / texts[key]
        for key in texts
        if is_numeral(key.rstrip("% "))
    ]
    return [number for number in numbers if 0 < number < 1]


def _refuse_scores(votes: Values, label: str) -> NoReturn:
    example = shlex.quote(f"{votes.name}:{label}={votes.name}")
    raise InputError(
        f"{votes.title} holds probabilities, and --votes takes classes. Name the class that they are for "
        f"with --scores VOTER:CLASS=COLUMN, such as --scores {example}."
    )
