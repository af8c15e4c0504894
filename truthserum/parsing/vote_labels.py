"""The labels of a jury, found from its answers. Where they are in doubt, the user has to list them."""

import csv
import io
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import permutations

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CLASSES
from truthserum.parsing import listed, shown
from truthserum.parsing.answers import AnswerReader, spaced, stated_label
from truthserum.parsing.labels import by_class, most_common
from truthserum.parsing.words import (
    BLANKS,
    PLACEHOLDERS,
    TRUTH,
    are_truth_values,
    is_numeral,
    key_of,
    spelling_of,
)

Answers = Mapping[str, Counter[str]]
"""For each voter, how often it gave each answer."""

_FAILURE = re.compile(
    r"error|exception|time[d ]*out|refus(?:ed|al)|abstain|abstention|^skip(?:ped)?$|unpars|pars(?:e|ing) fail"
    r"|^invalid$|^no (?:answer|response|vote)$|^i(?:'m| am)? (?:cannot|can't|unable|sorry)"
    r"|^as an ai\b|rate limit|too many requests|content filter|^blocked$|(?:call|request) failed"
)
_ALTERNATIVES = re.compile(r" or | ?[/,;|] ?")
_LIST = re.compile(r" or | and | ?[/,;&|] ?")
_ENDINGS = ("s", "es", "d", "ed", "ing", "ure")
_PLACEHOLDER_WORDS = {"none", "nil", "missing", "unknown", "nat"}
_STRAY_SHARE = 0.01
_MOST_GRADES = 20
_MOST_SUGGESTED = 30
_MOST_COMPARED = 120
_SENTENCE_WORDS = 4


@dataclass
class _Candidate:
    """What some answers state, which may be a label."""

    spellings: Counter[str] = field(default_factory=Counter)
    voters: set[str] = field(default_factory=set)

    @property
    def text(self) -> str:
        return most_common(self.spellings)

    @property
    def count(self) -> int:
        return self.spellings.total()

    @property
    def is_sentence(self) -> bool:
        words = len(self.text.split())
        return (words > 1 and self.text[-1] in ".!?") or (words >= _SENTENCE_WORDS and self.count == 1)


_Candidates = Mapping[str, _Candidate]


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
    stated = _without_other_wordings(_candidates(answers))
    labels = list(map(most_common, by_class({key: own.spellings for key, own in stated.items()})))
    found = {_key(label): stated[_key(label)] for label in labels}
    _check_for_scores(found)
    _check_count(labels)
    doubts = {
        found[key].text: why for key, why in _doubts(found, len(answers)) if found[key].text not in sure
    }
    if doubts:
        label, reason = next(iter(doubts.items()))
        raise InputError(
            f"The vote {shown(label)} {reason}. List every label with --labels"
            f"{_example([label for label in labels if label not in doubts])}, so that any other vote "
            "abstains, or name what is no vote with --missing."
        )
    if not are_truth_values(stated):
        _check_vocabularies(answers, found)
    return labels


def stated_key(answer: str) -> str:
    """What the answers that state one label share."""
    return _key(stated_label(answer))


def is_failure(label: str) -> bool:
    """Whether it reads like what a program writes in place of a vote."""
    return _FAILURE.search(_key(label)) is not None


def _key(label: str) -> str:
    return spaced(key_of(label))


def _is_code(key: str) -> bool:
    return len(key) == 1 or is_numeral(key)


def _form(key: str) -> str:
    if not any(map(str.isalnum, key)):
        return "signs"
    return "code" if _is_code(key) else "words"


def _candidates(answers: Answers) -> _Candidates:
    distinct = {answer for own in answers.values() for answer in own if key_of(answer) not in BLANKS}
    stated = {answer: spelling_of(stated_label(answer)) for answer in distinct}
    keys = {answer: _key(text) for answer, text in stated.items()}
    found = {key: _Candidate() for key in sorted(set(keys.values()))}
    for voter, own in answers.items():
        for answer in own.keys() & distinct:
            found[keys[answer]].spellings[stated[answer]] += own[answer]
            found[keys[answer]].voters.add(voter)
    blanks = set(PLACEHOLDERS - _PLACEHOLDER_WORDS)
    # R writes NA for a missing vote, but beside EU it is a code, as a dash is beside a plus.
    if any(len(key) == 2 and key.isalpha() for key in found.keys() - {"na", "no", "ok"}):
        blanks.remove("na")
    if "+" in found:
        blanks.remove("-")
    return {key: own for key, own in found.items() if key not in blanks}


def _without_other_wordings(stated: _Candidates) -> _Candidates:
    """Without such as `B. Paris` and `It is safe.`, which name a label, and `A or B`, which names none."""
    short = {key: own.text for key, own in stated.items() if not own.is_sentence}
    codes = {key: text for key, text in short.items() if _is_code(key)}
    as_code, as_short = (AnswerReader(sorted(own.values(), key=len)[:MAX_CLASSES]) for own in (codes, short))

    def is_wording(key: str, text: str) -> bool:
        if '", "' in key or _is_list(key, _LIST, codes) or _is_list(key, _ALTERNATIVES, short):
            return True
        if key.removeprefix("not ") in codes:
            return key not in codes
        reader = as_code if key in short else as_short
        return (" " in text or "/" in text) and reader.position(text) is not None

    return {key: own for key, own in stated.items() if not is_wording(key, own.text)}


def _is_list(key: str, separator: re.Pattern[str], labels: Collection[str]) -> bool:
    parts = [part.strip("()[]\"' ") for part in separator.split(key)]
    return len(parts) > 1 and all(part in labels for part in parts)


def _doubts(labels: _Candidates, voters: int) -> Iterator[tuple[str, str]]:
    """The keys that may be no labels, each with the reason."""
    # `invalid` is a label where `valid` is one.
    failures = {key for key in labels if is_failure(key) and not (key == "invalid" and "valid" in labels)}
    negative = [key for key in labels if key.startswith("-") and is_numeral(key)]
    votes = sum(own.count for own in labels.values())
    in_form = Counter[str]()
    for key, own in labels.items():
        in_form[_form(key)] += own.count
    for key, own in labels.items():
        # A word that only one other label stands beside has to be a label.
        others = [other.text for name, other in labels.items() if name != key and name not in failures]
        denies_another = len(others) > 1 and key.startswith("not ") and key.removeprefix("not ") in labels
        has_odd_form = len(others) > 1 and 2 * in_form[_form(key)] < votes
        is_stray = (voters > 1 and len(own.voters) == 1) or own.count < _STRAY_SHARE * votes
        if key in failures and (len(others) > 1 or failures == {"error"}):
            yield key, "may be a label, or a voter's failure to answer"
        elif len(others) > 1 and (negative == [key] or _is_odd_placeholder(own.text, others)):
            yield key, "may be a label, or stand for an abstention"
        elif is_stray and (own.is_sentence or denies_another or has_odd_form):
            yield key, "may be a label, or an answer that names none"
    for key, other in permutations(labels, 2) if len(labels) <= _MOST_COMPARED else ():
        if _looks_like(key, other, rare=10 * labels[key].count <= labels[other].count):
            yield key, f"may be a label of its own, or mean {shown(labels[other].text)}"


def _is_odd_placeholder(label: str, others: Sequence[str]) -> bool:
    """Python's None beside `pass`, or `unknown` beside numbers."""
    is_pythons = label == "None" and not any(other.istitle() for other in others)
    return is_pythons or (_key(label) in _PLACEHOLDER_WORDS and all(map(_is_code, others)))


def _looks_like(key: str, other: str, *, rare: bool) -> bool:
    """Whether it is the other with an ending, a remark or a tick, or is short for it, or is mistyped."""
    if key in TRUTH and other in TRUTH:
        return TRUTH[key] == TRUTH[other] and len(key) < len(other)
    rest = key.removeprefix(other) if key.startswith(other) else ""
    words = [word for word in key.split() if word.isascii() or any(map(str.isalnum, word))]
    may_be_typo = rare and key.isalpha() and (key[0], key[-1]) == (other[0], other[-1])
    return (
        (len(other) > 2 and rest in _ENDINGS)
        or rest.startswith((", ", " (", " - ", ": ", ". "))
        or " ".join(words) == other
        or key == other.replace(" ", "")
        or (may_be_typo and SequenceMatcher(None, key[:100], other[:100]).ratio() > 0.85)
    )


def _example(labels: Sequence[str]) -> str:
    if not 2 <= len(labels) <= _MOST_SUGGESTED:
        return ""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(labels)
    return f", such as --labels={shlex.quote(line.getvalue())}"


def _check_for_scores(labels: _Candidates) -> None:
    fractions = [key for key in labels if is_numeral(key) and "." in key]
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


def _check_vocabularies(answers: Answers, labels: _Candidates) -> None:
    """Busy voters that share no label with the others write them differently, or are no voters at all."""
    camps: list[tuple[set[str], list[str]]] = []  # voters that their labels connect, and those labels
    for own in labels.values():
        voters, given = set(own.voters), [own.text]
        for camp in [camp for camp in camps if not camp[0].isdisjoint(own.voters)]:
            camps.remove(camp)
            voters, given = voters | camp[0], camp[1] + given
        camps.append((voters, given))
    camps.sort(key=lambda camp: len(camp[0]))
    busiest = max(map(Counter.total, answers.values()), default=0)
    for voters, given in camps[:-1] if camps and len(camps[-1][0]) > 1 else ():
        if len(given) > 1 and 2 * max(answers[voter].total() for voter in voters) >= busiest:
            raise InputError(
                f"Some votes, such as {listed(given[:3])}, come only from {listed(sorted(voters), 3)}, and "
                "no other voter shares a label with them: spell them as the others do, leave them out, or "
                "list the labels with --labels."
            )
