"""Columns of outside votes, which must name classes."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NoReturn

from truthserum.aggregation.columns import ITEM
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import ClassFinder, LeftOut, Schema, VoteColumn
from truthserum.errors import InputError
from truthserum.parsing import listed, shown
from truthserum.parsing.answers import AnswerReader, unreadable_votes
from truthserum.parsing.companions import STATED, companion_name, is_companion
from truthserum.parsing.vote_labels import is_failure, labels_of_answers, listed_labels, stated_key
from truthserum.parsing.words import is_numeral, spelling_of, text_of
from truthserum_training.dataset.values import Values

_FEW_GRADES = 5
_MORE_THAN_STRAY = 0.01


def vote_column(votes: Values, taken: Collection[str]) -> VoteColumn:
    """With those of its companions that the table has, and that are not `taken` for something else."""
    found = {companion: votes.table.find(companion_name(votes.name, companion)) for companion in STATED}
    return VoteColumn(
        name=votes.name, stated=[own for own, name in found.items() if name and name not in taken]
    )


def left_out_companion(name: str, voters: Collection[str]) -> list[LeftOut]:
    """Nothing for one that its voter reads."""
    is_read = is_companion(name, voters) and not name.lower().endswith("cost")
    return [] if is_read else [LeftOut(name=name, reason="it describes a voter's votes")]


def names_items(values: Values) -> bool:
    """Whether this is the column `item` of a table of votes, and no category of that name."""
    return values.name == values.table.find(ITEM) and 2 * len(values.distinct) >= len(values.cells)


def unreadable_notices(schema: Schema, encoded: Encoded) -> list[str]:
    voters = set(schema.outside_voters)
    warnings = [
        one for row in encoded.warnings for one in row if one.column in voters and one.code == "unseen"
    ]
    return (
        [f"{unreadable_votes(Counter(one.column for one in warnings))} {warnings[0].message}"]
        if warnings
        else []
    )


def check_votes(votes: Values, classes: Sequence[str]) -> None:
    """A column of which most cells name no class would abstain on most rows, unnoticed."""
    reader = AnswerReader(classes)
    # A voter may fail or abstain as often as it likes.
    cast = {
        answer: count
        for answer, count in _answers(votes).items()
        if not (reader.is_blank(answer) or is_failure(answer) or answer == "-1")
    }
    stray = {answer: count for answer, count in cast.items() if reader.position(answer) is None}
    if 2 * sum(stray.values()) <= sum(cast.values()):
        return
    if _fractions(votes):
        _refuse_scores(votes, classes[-1])
    raise InputError(
        f"Most cells of {votes.title}, such as {shown(next(iter(stray)))}, are none of the classes "
        f"({listed(classes)}): spell its votes as those, or take it out of --votes."
    )


def listed_classes(labels: Sequence[str], of_target: Sequence[str]) -> list[str]:
    """Those of `--labels`, which must hold each class of the target."""
    classes = listed_labels(labels)
    if others := [label for label in of_target if ClassFinder(classes).position(label) is None]:
        raise InputError(
            f"The target has {listed(others)}, which --labels lacks: add it there, or to --missing."
        )
    return classes


def classes_of_votes(votes: Sequence[Values], scored: Sequence[str]) -> list[str]:
    """With no target, the classes are those that were voted for and those that have scores."""
    for column in votes:
        if len(_fractions(column)) > _FEW_GRADES:
            _refuse_scores(column, "CLASS")
    classes = labels_of_answers({column.name: _answers(column) for column in votes})
    for label in scored:
        if AnswerReader(classes).position(label) is None:
            classes.append(spelling_of(label))
    if len(classes) < 2:
        raise InputError("The votes and scores have fewer than two classes: list them all with --labels.")
    return classes


def classes_without_labels(votes: Sequence[Values], classes: Sequence[str]) -> list[str]:
    """A few labels can miss a class. It shows in that most voters give it more than a stray vote."""
    reader, backers = AnswerReader(classes), Counter[str]()
    for column in votes:
        unread = Counter[str]()
        for answer, count in _answers(column).items():
            if reader.position(answer) is None and not (reader.is_blank(answer) or is_failure(answer)):
                unread[stated_key(answer)] += count
        backers.update(key for key, count in unread.items() if count >= _MORE_THAN_STRAY * len(column.cells))
    backed = {key for key, count in backers.items() if count > max(1, len(votes) / 2)}
    if not backed:
        return []
    given = {
        column.name: Counter(classes)
        + Counter(
            {answer: count for answer, count in _answers(column).items() if stated_key(answer) in backed}
        )
        for column in votes
    }
    return [label for label in labels_of_answers(given, sure=classes) if reader.position(label) is None]


def _answers(votes: Values) -> Counter[str]:
    answers = Counter[str]()
    # The keys refuse a cell that is no single value.
    for key, cell, count in zip(votes.keys, votes.distinct, votes.counts, strict=True):
        if key:
            answers[text_of(cell)] += count
    return answers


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
