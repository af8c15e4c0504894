"""A request's rows, and deciding several requests at once, up to the entries that are to be recorded."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from truthserum.decisions.calls import Asking, add_askings
from truthserum.decisions.record import Answers
from truthserum.encoding.respelling import respelt
from truthserum.parsing import Notation
from truthserum_service.audit.entries import Entry, IdempotencyKey, pack_answers
from truthserum_service.audit.packing import Packer
from truthserum_service.audit.sources import Source
from truthserum_service.runtime.registry import Loaded

Rows = Sequence[Mapping[str, Any]]


class Decider(Protocol):
    """Whatever turns rows into decisions, such as a loaded model. It raises `InputError` for a bad row."""

    source: Source
    packer: Packer
    slow: bool

    def answer(self, rows: Rows, refs: Sequence[str | None]) -> Answers: ...


@dataclass(slots=True)
class Question:
    """One request's rows, and who asks. Where a jury was asked, `askings` has one entry for each row."""

    rows: Rows
    refs: Sequence[str | None] | None = None
    key_name: str | None = None
    idempotency: IdempotencyKey | None = None
    reasons: int = 0
    askings: Sequence[Asking] | None = None
    notation: Notation | None = None

    def rows_for(self, loaded: Loaded) -> Rows:
        """The rows as this model is to read and record them."""
        schema = loaded.model.manifest.table_schema
        return self.rows if self.notation is None else respelt(schema, self.rows, self.notation)


Job = tuple[Decider, Question]


def entries_by_decider(jobs: Sequence[Job]) -> list[Entry | Exception]:
    """One run of each decider."""
    positions = defaultdict(list)
    for position, (decider, _) in enumerate(jobs):
        positions[decider].append(position)
    results: dict[int, Entry | Exception] = {}
    for decider, own in positions.items():
        results.update(zip(own, _entries(decider, [jobs[position][1] for position in own]), strict=True))
    return [results[position] for position in range(len(jobs))]


def _entries(decider: Decider, questions: Sequence[Question]) -> list[Entry | Exception]:
    """Decide the questions together. A bad one fails alone, and its rows are numbered as it sent them."""
    rows = [row for question in questions for row in question.rows]
    refs = [ref for question in questions for ref in question.refs or [None] * len(question.rows)]
    askings = [one for question in questions for one in question.askings or ()]
    source, packer = decider.source, decider.packer
    try:
        answers = decider.answer(rows, refs)
        if askings:
            add_askings(answers.replies, askings)
        packed = pack_answers(packer, rows, answers, askings or [None] * len(rows))
        return [
            Entry(source, packer, list(islice(packed, len(one.rows))), one.key_name, one.idempotency)
            for one in questions
        ]
    except Exception as error:
        if len(questions) == 1:
            return [error]
        # Halving finds a bad request in a few steps, and the rest are still decided in batches.
        half = len(questions) // 2
        return _entries(decider, questions[:half]) + _entries(decider, questions[half:])
