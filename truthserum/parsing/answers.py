"""Which label an answer names, where a language model or a person wrote more than the label.

An answer that cannot be read for sure names no label: an abstention costs one vote, and a misreading
casts a wrong one.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from truthserum.parsing import CellError, shown
from truthserum.parsing.words import PLACEHOLDERS, Lookup, Markers, is_numeral, key_of, text_of

_MOST_VOTERS = 40
_MOST_MENTIONS = 500
_MOST_SENTENCE_CHARACTERS = 1000


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_HEADING = (
    r"(?:(?:the|my|final|correct|best|right|overall)[ _]?){0,3}"
    r"(?:answer|verdict|label|vote|choices?|grade|score|rating|decision|judge?ment|result|winner"
    r"|class|classification|category|prediction|sentiment|conclusion|overall)"
)
_ANNOUNCEMENT = rf"{_HEADING}[\"' ]{{0,2}}(?::|=|\bis\b:?|- |\])"
_OPENERS = r"[\s*_`\"'(\[{$]{0,8}(?:\\(?:text|math)\w{0,2}\{)?"
_CLOSERS = r"[*_`\"')\]}$]{0,8}"
_ALONE = r"[^\W\d]|\d{1,3}"  # a letter or a small number

_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u00ab\u00bb\u2212\u3002", '\'\'""""-.')
_THINKING = re.compile(r"\A.*</think(?:ing)?>|\A\s*<think(?:ing)?>.*", re.DOTALL)
_MARKUP = re.compile(
    r"(?<=[^\s*])\*\*+|(?<!\*)\*\*+(?=[^\s*])|```(?:json)?|(?m:^#+ |^[-*\u2022] (?=[^\W\d]))"
    r"|\\[()\[\]]|</?(?:strong|em|b|i|p)>"
)
_TICK_OR_CROSS = re.compile(r"[\u2705\u2713-\u2718\u274c]\ufe0f?")
_WRAPPED = _pattern(
    r"\(([^()]+)\)|\[+([^\[\]]+)\]+|\"([^\"]+)\"|'([^']+)'|\*([^*]+)\*|_+([^_]+)_+|`([^`]+)`|\$+([^$]+)\$+"
    rf"|\\(?:boxed|text\w*|math\w*)\{{(.+)\}}|<\w+>([^<]+)</\w+>|({_ALONE})\)|(\S*[^\s.!])[.!]+"
    rf"|(?:#+ ?|\[)?{_ANNOUNCEMENT}(.+)"
)
_MOST_WRAPPED_CHARACTERS = 200
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")
_FAILURE = _pattern(r"\W*\w*(?:error|exception|timeout|traceback|http \d{3})\b")
_LIST_NUMBER = re.compile(r"^ *\d\d?[.)] (?=\S)", re.MULTILINE)
_SCALE = re.compile(r"(?<=\d)(?:(?: ?/ ?| \(?out of )(\d{1,3})\b\)?| stars?\b)")
_KEY = _pattern(_HEADING)

# What stands before a label, in its clause.
_CLAUSE_START = _pattern(r"[.!?;,]\s|\n|\bso\b|(?=\[\[| - )")
_ANNOUNCED = _pattern(rf"(?:\b{_ANNOUNCEMENT}|\[\[|\\boxed\{{|<{_HEADING}>){_OPENERS}(?:option )?\(?\Z")
_FINAL = _pattern(rf"\b(?:final|overall|verdict|conclusion)\b[\w ]{{0,12}}:{_OPENERS}\Z")
_INTRODUCED = _pattern(
    r"(?:\A|[:=]|\s[-\u2013\u2014]\s|(?P<verb>'s|\b(?:is|are|was|as|(?:would|must|should) be"
    r"|say|think|choose|pick|select|prefer|vote|go with"
    r"|(?:give|rate) (?:it|this)|(?:score|rating|grade) of)))"
    r"(?:\s*\b(?:an?|clearly|definitely|probably|likely|therefore|thus"
    rf"|option|choice|answer|response|assistant|model|output)\b){{0,2}}{_OPENERS}\Z"
)
_DENIAL = _pattern(
    r"n't\b|\b(?:not|no|non|never|nothing|neither|nor|cannot|unable|hardly|unlikely|unclear|unsure|doubt"
    r"|whether|if|unless|except|than|wrong|incorrect)\b"
)
_CONTEXT_CHARACTERS = 120

# What follows a label.
_ENDS_CLAUSE = _pattern(
    rf"{_CLOSERS}(?:[ \t]*(?:\Z|[.,;:!\r\n(<\u2013\u2014]|- )|(?<=[)\]])"
    r"| (?:because|since|as (?:it|the)|it (?:is|was|does)"
    r"|is (?:the )?(?:correct|right|best|better|answer))\b)"
)
_DENIED_AFTER = _pattern(
    rf"{_CLOSERS}(?:\?| ?[:=] ?[\"']?(?:no|false|0)\b[\d.\"']*\s*(?:\Z|[,.}}\n])"
    r"| (?:is|was|seems)(?:n't| not| wrong| incorrect| worse)\b)"
)
_ORDINARY_WORD = _pattern(
    r"(?!(?-i:A [A-Z]\b))(?:a|i|no) (?!(?:or|and|vs|is|it|seems|because|since)\b)[\"']?\w"
)
_SENTENCE_END = re.compile(r"[.!]\s|\n")
_ENDS_SENTENCE = re.compile(rf"{_CLOSERS} *(?:[.!]?\Z|{_SENTENCE_END.pattern})")
_AFFIRMED = _pattern(rf"{_CLOSERS} is (?:also |the )?(?:correct|right|best|better|answer)\b")
_OPTION_MARK = re.compile(r"[).:] +(?=\S)")
_EXPLAINS = _pattern(r"\b(?:because|since)\b")
_HEDGE = _pattern(
    r"\A\W*(?:and\b|\Z)|\b(?:or|maybe|perhaps|possibly|wait|actually|also|instead|no|then|but)\b"
)

# Where the labels are not known, only these forms show one.
_ANNOUNCED_WORD = _pattern(
    rf"\[\[([^\[\]]{{1,40}})\]\]|\\boxed\{{(?:\\\w+\{{)?([^{{}}]{{1,40}})\}}|<{_HEADING}>([^<]{{1,40}})<"
    rf"|\b{_ANNOUNCEMENT}{_OPENERS}(?:({_ALONE})[)\]]|([\w+#-]{{1,40}}){_CLOSERS}(?:\.?\Z|\.\s|\n))"
)


@dataclass(frozen=True, kw_only=True)
class _Mention:
    """A label's place in a text."""

    label: int
    start: int
    end: int
    denied: bool  # "not B", "B is wrong"
    ends_clause: bool
    introduced: bool  # "I choose B", or B at the start of a clause
    asserted: bool  # "I choose B", "B is right"
    announced: bool  # "Answer: B", "[[B]]", or B alone on the first or last line
    final: bool  # "Final answer: B", which outranks what the reasoning announced
    marks_option: bool  # "B) Paris"


class AnswerReader:
    """Reads answers as some labels. Build it once for many answers."""

    def __init__(self, labels: Sequence[str], missing: Sequence[str] = ()) -> None:
        """`missing` are further cells to read as blank."""
        self._labels, self._markers = Lookup(labels), Markers(missing)
        self._spellings = [spaced(unwrapped(label)) for label in labels]
        self._bare_labels = Lookup(self._spellings)
        grades = [float(key) for key in map(key_of, self._spellings) if is_numeral(key)]
        self._top_grade = max(grades) if len(grades) > 2 else None

    def position(self, answer: object) -> int | None:
        """The one label that the answer names. None for a blank, and if it names none or several."""
        try:
            found = self._labels.position(answer)
            if found is not None or not isinstance(answer, str) or self.is_blank(answer):
                return found
            named = {self._read(text) for text in _texts(answer)} - {None}
        except CellError:
            return None
        return named.pop() if len(named) == 1 else None

    def is_blank(self, answer: object) -> bool:
        """`NA` and `None` are blank too, unless they are labels. Raises CellError."""
        return self._labels.position(answer) is None and (
            key_of(answer) in PLACEHOLDERS or answer in self._markers
        )

    def _read(self, text: str) -> int | None:
        found = self._bare_labels.position(spaced(unwrapped(text)))
        if found is not None or _FAILURE.match(text):
            return found
        if len(_LIST_NUMBER.findall(text)) > 1:
            text = _LIST_NUMBER.sub("", text)
        text = _SCALE.sub(self._without_scale, _TICK_OR_CROSS.sub("", text))
        mentions = list(islice(self._mentions(text), _MOST_MENTIONS))
        if len(mentions) == _MOST_MENTIONS:
            return None
        plain = [one for one in mentions if one.ends_clause and not one.denied]
        chosen = max(plain, key=lambda one: (one.announced, one.final, one.introduced), default=None)
        if chosen is None or not (chosen.announced or chosen.introduced):
            return None
        if chosen.announced or (chosen.marks_option and chosen.start <= 1):
            # Reasoning may name any label, but nothing after the announcement may take it back.
            mentions = [one for one in mentions if one.end > chosen.end and _is_vote(text, chosen, one)]
        consistent = all(one.denied != (one.label == chosen.label) for one in mentions)
        return chosen.label if consistent else None

    def _without_scale(self, scale: re.Match[str]) -> str:
        """4/5 names the grade 4, and not the 5. Of grades up to 5, 4/10 names none."""
        top = self._top_grade
        return "" if top is not None and top <= int(scale[1] or top) < 2 * top else scale[0]

    def _mentions(self, text: str) -> Iterator[_Mention]:
        for found in self._any_label.finditer(text):
            start, end = found.span()
            label = self._bare_labels.position(spaced(found[0]))
            if label is None or (" " not in found[0] and _ORDINARY_WORD.match(text, start)):
                continue
            before = text[max(start - _CONTEXT_CHARACTERS, 0) : start]
            clause = _CLAUSE_START.split(before)[-1]
            ends_clause, introducer = bool(_ENDS_CLAUSE.match(text, end)), _INTRODUCED.search(clause)
            is_first_line = start == 0 and text.startswith("\n", end)
            is_last_line = end == len(text) and before.endswith("\n\n")
            yield _Mention(
                label=label,
                start=start,
                end=end,
                denied=bool(_DENIAL.search(clause) or _DENIED_AFTER.match(text, end)),
                ends_clause=ends_clause,
                introduced=introducer is not None,
                asserted=bool(
                    _AFFIRMED.match(text, end) or (ends_clause and introducer and introducer["verb"])
                ),
                announced=is_first_line or is_last_line or bool(_ANNOUNCED.search(before)),
                final=bool(_FINAL.search(before)),
                marks_option=found[0].isalpha() and end - start == 1 and bool(_OPTION_MARK.match(text, end)),
            )

    @cached_property
    def _any_label(self) -> re.Pattern[str]:
        """The longest label first, and none within a word: C is not in C++, nor 1 in -1 or 1.5."""
        spellings = sorted(self._spellings, key=len, reverse=True)
        labels = "|".join("[ _-]".join(map(re.escape, spelling.split())) for spelling in spellings)
        return _pattern(rf"(?<![\w+-])(?<!\w[.'])(?:{labels})(?:(?<=\d)\.0+)?(?![\w+#%-]|[.']\w|,\d)")


def _is_vote(text: str, chosen: _Mention, later: _Mention) -> bool:
    """Whether a later mention bears on the choice, and is no part of the option's text or of the reasons."""
    if later.asserted or (later.ends_clause and (later.announced or later.label == chosen.label)):
        return True
    if later.marks_option and not chosen.announced:
        return True
    between = text[chosen.end : min(later.start, chosen.end + _MOST_SENTENCE_CHARACTERS)]
    if chosen.marks_option and not _SENTENCE_END.search(between, 1):
        return _HEDGE.search(between) is not None  # "B) Vitamin C" is one vote, and "B) or C" is two
    if not _SENTENCE_END.search(between):
        return _EXPLAINS.search(between) is None
    is_listed = later.marks_option and text[later.start - 1] == "\n"
    return not is_listed and _ENDS_SENTENCE.match(text, later.end) is not None


def unreadable_message(answer: object) -> str:
    return f"{shown(answer)} names no one label: taken as an abstention."


def unreadable_votes(by_voter: Mapping[str, int]) -> str:
    counts = [f"{count:,} by {shown(voter)}" for voter, count in Counter(by_voter).most_common(_MOST_VOTERS)]
    if more := len(by_voter) - len(counts):
        counts.append(f"and some by {more:,} more")
    return f"Votes that name no one label abstain: {', '.join(counts)}."


def stated_label(answer: str) -> str:
    """What an answer gives as its label, where the labels are not known. Failing that, all of the answer."""
    text = _texts(answer)[0]
    bare = unwrapped(text)
    announced = [found[found.lastindex or 0] for found in _ANNOUNCED_WORD.finditer(text)]
    if announced and len(bare.split()) > 1:
        return unwrapped(announced[-1])
    return answer if bare == _plain(answer).strip() else bare


def unwrapped(text: str) -> str:
    """Without brackets, quotes, emphasis and a heading such as `Answer:`."""
    while len(text) <= _MOST_WRAPPED_CHARACTERS and (found := _WRAPPED.fullmatch(" ".join(text.split()))):
        inner = found[found.lastindex or 0].strip()
        if not any(map(str.isalnum, inner)):
            break
        text = inner
    return text


def spaced(text: str) -> str:
    """The same for `not_safe`, `not-safe` and `not safe`."""
    return _SEPARATOR.sub(" ", text)


def _texts(answer: str) -> list[str]:
    """What may hold the label: the fields that are named for it in a JSON object, or else the whole text."""
    text = _MARKUP.sub("", _THINKING.sub("", answer)).strip()
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            record = json.loads(text)
            if fields := [value for key, value in record.items() if _KEY.fullmatch(key)]:
                return [json.dumps(one) if isinstance(one, list | dict) else text_of(one) for one in fields]
            # Mechanical Turk saves a group of radio buttons as {"cat": true, "dog": false}.
            ticked = [key for key, value in record.items() if value is not False]
            if len(record) > len(ticked) == 1 and record[ticked[0]] is True:
                return ticked
    return [_plain(text)]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)
