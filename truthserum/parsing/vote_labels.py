"""The labels of a jury, found from its answers. Where they are in doubt, the user has to list them."""

import csv
import io
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import permutations

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CLASSES
from truthserum.parsing import listed, shown
from truthserum.parsing.answers import AnswerReader, spaced, stated_label
from truthserum.parsing.labels import by_class, most_common
from truthserum.parsing.words import BLANKS, PLACEHOLDERS, TRUTH, is_numeral, key_of, spelling_of

Answers = Mapping[str, Counter[str]]
"""For each voter, how often it gave each answer."""

_FAILURE = re.compile(
    r"error|exception|time[d ]*out|refus(?:ed|al)|abstain|abstention|^skip(?:ped)?$|unpars|pars(?:e|ing) fail"
    r"|^invalid$|^no (?:answer|response|vote)$|^i(?:'m| am)? (?:cannot|can't|unable|sorry)"
)
_ALTERNATIVES = re.compile(r" or | ?/ ?")
_LIST = re.compile(r" or | and | ?[/,;&|] ?")
_ENDINGS = ("s", "es", "d", "ed", "ing", "ure")
_MOST_GRADES = 20
_MOST_SUGGESTED = 30
_SENTENCE_WORDS = 4


def listed_labels(given: Sequence[object]) -> list[str]:
    """A whole list of labels that the user gave, as decisions spell them."""
    labels, first = list(map(spelling_of, given)), dict[str, str]()
    if "" in labels:
        raise InputError("A label cannot be blank.")
    for label in labels:
        if key_of(label) in first:
            raise InputError(f"The labels {shown(first[key_of(label)])} and {shown(label)} are the same.")
        first[key_of(label)] = label
    if len(labels) < 2:
        raise InputError("--labels is the whole list of labels: name two or more.")
    _check_count(labels)
    return labels


def labels_of_answers(answers: Answers, sure: Collection[str] = ()) -> list[str]:
    """Each label in its most common spelling, in order. Raises InputError if one not `sure` is in doubt."""
    spellings, voters = _stated(answers)
    for key in list(_other_labels_named(spellings)):
        del spellings[key]
    labels = list(map(most_common, by_class(spellings)))
    found = {_key(label): label for label in labels}
    _check_for_scores(labels)
    counts = {key: spellings[key].total() for key in found}
    doubts = {key: why for key, why in _doubts(found, counts, voters, len(answers)) if found[key] not in sure}
    if doubts:
        key, reason = next(iter(doubts.items()))
        raise _doubtful_label(found[key], reason, [found[own] for own in found if own not in doubts])
    _check_count(labels)
    _check_vocabularies(answers, labels)
    return labels


def stated_key(answer: str) -> str:
    """What the answers that state one label share."""
    return _key(stated_label(answer))


def is_failure(label: str) -> bool:
    """Whether it reads like what a program writes in place of a vote."""
    return _FAILURE.search(_key(label)) is not None


def _doubtful_label(label: str, reason: str, sure: Sequence[str]) -> InputError:
    example = ""
    if 2 <= len(sure) <= _MOST_SUGGESTED:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(sure)
        example = f", such as --labels={shlex.quote(line.getvalue())}"
    return InputError(
        f"The vote {shown(label)} {reason}. List every label with --labels{example}, so that any other vote "
        "abstains, or name what is no vote with --missing."
    )


def _key(label: str) -> str:
    return spaced(key_of(label))


def _stated(answers: Answers) -> tuple[dict[str, Counter[str]], dict[str, set[str]]]:
    """For each key that the answers state, how often each spelling comes, and who gave it."""
    spellings: dict[str, Counter[str]] = {}
    voters: dict[str, set[str]] = {}
    distinct = {answer for own in answers.values() for answer in own if key_of(answer) not in BLANKS}
    stated = {answer: spelling_of(stated_label(answer)) for answer in distinct}
    keys = {answer: _key(label) for answer, label in stated.items()}
    for voter, own in answers.items():
        for answer in own.keys() & distinct:
            spellings.setdefault(keys[answer], Counter())[stated[answer]] += own[answer]
            voters.setdefault(keys[answer], set()).add(voter)
    # R writes NA for a missing vote, but among codes such as EU it is one more.
    among_codes = any(len(key) == 2 and key.isalpha() and key not in ("na", "no", "ok") for key in spellings)
    for key in PLACEHOLDERS - {"none", "nil", "missing", "unknown", "nat", "na" if among_codes else ""}:
        if key != "-" or "+" not in spellings:
            spellings.pop(key, None)
    return {key: own for key, own in spellings.items() if key}, voters


def _is_sentence(spellings: Counter[str]) -> bool:
    text = most_common(spellings)
    words = len(text.split())
    return words > 1 and (
        text.endswith((".", "!", "?")) or (words >= _SENTENCE_WORDS and spellings.total() == 1)
    )


def _other_labels_named(spellings: Mapping[str, Counter[str]]) -> Iterator[str]:
    """The keys that are no labels themselves, such as `A or B`, `B. Paris` and `It is safe.`"""
    short = {key: most_common(own) for key, own in spellings.items() if not _is_sentence(own)}
    codes = {key for key in short if len(key) == 1 or is_numeral(key)}
    as_code = AnswerReader([short[key] for key in sorted(codes)][:MAX_CLASSES])
    as_short = AnswerReader(sorted(short.values(), key=len)[:MAX_CLASSES])
    for key, own in spellings.items():
        reader = as_code if key in short else as_short
        names_several = _is_list(key, _LIST, codes) or _is_list(key, _ALTERNATIVES, short)
        if key not in codes and (names_several or (len(key) > 2 and _is_read(most_common(own), reader))):
            yield key


def _is_read(text: str, reader: AnswerReader) -> bool:
    return (" " in text or "/" in text) and reader.position(text) is not None


def _is_list(key: str, separator: re.Pattern[str], labels: Collection[str]) -> bool:
    parts = [part.strip("()[]\"' ") for part in separator.split(key)]
    return len(parts) > 1 and all(part in labels for part in parts)


def _doubts(
    labels: Mapping[str, str], counts: Mapping[str, int], voters: Mapping[str, set[str]], jury: int
) -> Iterator[tuple[str, str]]:
    """The keys that may be no labels, each with the reason."""
    failures = {
        key for key in labels if is_failure(key) and key.removeprefix("in") not in labels.keys() - {key}
    }
    negative = [key for key in labels if key.startswith("-") and is_numeral(key)]
    for key, label in labels.items():
        others = [other for own, other in labels.items() if own != key and own not in failures]
        if key in failures and (len(others) > 1 or (key == "error" and len(failures) == 1)):
            yield key, "may be a label, or a voter's failure to answer"
        elif len(others) > 1 and (negative == [key] or _is_odd_placeholder(label, others)):
            yield key, "may be a label, or stand for an abstention"
        elif jury > 1 and len(voters[key]) == 1 and _is_wording(key, label, counts[key], labels):
            yield key, "may be a label, or one voter's own wording"
        if len(labels) > MAX_CLASSES:
            return
    if len(labels) <= _MOST_SUGGESTED * 4:
        for key, other in permutations(labels, 2):
            if _looks_like(key, other, rare=10 * counts[key] <= counts[other]):
                yield key, f"may be a label of its own, or mean {shown(labels[other])}"


def _is_odd_placeholder(label: str, others: Sequence[str]) -> bool:
    """Python's None beside `pass`, or `unknown` beside numbers."""
    if _key(label) not in PLACEHOLDERS or _key(label) in ("na", "-"):
        return False
    among_codes = all(len(other) == 1 or is_numeral(other) for other in others)
    return among_codes or (label == "None" and not any(other.istitle() for other in others))


def _is_wording(key: str, label: str, count: int, labels: Collection[str]) -> bool:
    denies_another = len(labels) > 2 and key.startswith("not ") and key.removeprefix("not ") in labels
    return denies_another or _is_sentence(Counter({label: count}))


def _looks_like(key: str, other: str, *, rare: bool) -> bool:
    if key.startswith(other):
        rest = key.removeprefix(other)
        if (len(other) > 2 and rest in _ENDINGS) or rest.startswith((", ", " (", " - ", ": ", ". ")):
            return True
    if key in TRUTH and other in TRUTH:
        return TRUTH[key] == TRUTH[other] and len(key) < len(other)
    if " " in other and key == other.replace(" ", ""):
        return True
    is_typo = rare and key.isalpha() and (key[0], key[-1]) == (other[0], other[-1])
    return is_typo and SequenceMatcher(None, key[:100], other[:100]).ratio() > 0.85


def _check_for_scores(labels: Sequence[str]) -> None:
    fractions = [label for label in labels if is_numeral(key_of(label)) and "." in key_of(label)]
    if len(fractions) > _MOST_GRADES:
        raise InputError(
            f"The votes hold continuous numbers, such as {listed(fractions[:3])}, and a vote is a label: "
            "cut them into grades, or leave their column out."
        )


def _check_count(labels: Sequence[str]) -> None:
    if len(labels) > MAX_CLASSES:
        raise LimitError(
            f"There are {len(labels):,} labels; the limit is {MAX_CLASSES}. If the votes are written in "
            "several ways, list the labels with --labels."
        )


def _check_vocabularies(answers: Answers, labels: Sequence[str]) -> None:
    """A busy voter that shares no label with the others writes them differently, or is no voter at all."""
    reader = AnswerReader(labels)
    read = {answer: reader.position(answer) for answer in set[str]().union(*answers.values())}
    given = {voter: {read[answer] for answer in own} - {None} for voter, own in answers.items()}
    backers = Counter(label for own in given.values() for label in own)
    busiest = max(map(Counter.total, answers.values()), default=0)
    for voter, own in given.items():
        is_alone = len(own) > 1 and all(backers[label] == 1 for label in own) and max(backers.values()) > 1
        if is_alone and 2 * answers[voter].total() >= busiest:
            raise InputError(
                f"{shown(voter)} gives only votes that no other voter gives, such as "
                f"{listed(list(answers[voter])[:3])}: leave it out, or list the labels with --labels."
            )
