"""Reasons for served decisions. They cost a hundred times what a decision does, so they have a quota."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from truthserum.decisions.record import Answers
from truthserum.decisions.reply import Reasons
from truthserum.errors import LimitError
from truthserum.inference.model import Model
from truthserum.parsing.words import match_names
from truthserum_service.audit.store.deadlines import seconds_left
from truthserum_service.errors import DeadlineError, OverloadError
from truthserum_service.runtime.registry import Loaded

MAX_ROWS = 100
"""In one request that asks for reasons."""

MAX_WAITING_ROWS = 3 * MAX_ROWS
"""In all the requests for reasons that a worker has in hand."""


def reasons_of(model: Model, rows: Sequence[Mapping[str, Any]]) -> Iterator[Reasons]:
    names = model.manifest.table_schema.names
    spellings = (match_names(names, row) for row in rows)
    cells = (
        [row.get(own.get(name, name)) for name in names] for row, own in zip(rows, spellings, strict=True)
    )
    return model.reasons(model.encoder.encode_rows(rows), cells)


class WithReasons:
    """A model that adds its strongest reasons to each decision, before that is recorded."""

    slow = True

    def __init__(self, loaded: Loaded, count: int) -> None:
        self.source, self.packer = loaded.source, loaded.packer
        self._loaded, self._count = loaded, count

    def answer(self, rows: Sequence[Mapping[str, Any]], refs: Sequence[str | None]) -> Answers:
        answers = self._loaded.answer(rows, refs)
        for (decision, evidence), found in zip(answers, reasons_of(self._loaded.model, rows), strict=True):
            if not seconds_left():
                raise DeadlineError("The reasons were not worked out in time: ask for fewer rows at once.")
            decision.reasons = found.reasons[: self._count]
            yield decision, evidence


class Quota:
    """Used on the event loop alone."""

    def __init__(self) -> None:
        self._rows = 0

    @contextmanager
    def taken(self, rows: int) -> Iterator[None]:
        if rows > MAX_ROWS:
            raise LimitError(
                f"A request for reasons may hold {MAX_ROWS} rows, and this has {rows:,}: send it in parts."
            )
        if self._rows + rows > MAX_WAITING_ROWS:
            raise OverloadError("The server has too many requests for reasons in hand: try again shortly.")
        self._rows += rows
        try:
            yield
        finally:
            self._rows -= rows
