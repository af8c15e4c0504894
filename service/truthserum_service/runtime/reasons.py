"""Reasons for served decisions. They cost a hundred times what a decision does, so they have a quota."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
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
"""In all of one API key's requests for reasons that a worker has in hand."""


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
        answers, strongest = self._loaded.answer(rows, refs), []
        for found in reasons_of(self._loaded.model, rows):
            if not seconds_left():
                raise DeadlineError("The reasons were not worked out in time: ask for fewer rows at once.")
            strongest.append(found.reasons[: self._count])
        answers.replies["reasons"] = strongest
        return answers


class Quota:
    """Each API key has its own, and the keys take turns at the one thread. Used on the event loop alone."""

    def __init__(self) -> None:
        self._rows: Counter[str | None] = Counter()
        self._turns: defaultdict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def taken(self, key_name: str | None, rows: int) -> AsyncIterator[None]:
        if rows > MAX_ROWS:
            raise LimitError(
                f"A request for reasons may hold {MAX_ROWS} rows, and this has {rows:,}: send it in parts."
            )
        if self._rows[key_name] + rows > MAX_WAITING_ROWS:
            raise OverloadError("Too many of your requests for reasons are waiting: try again shortly.")
        self._rows[key_name] += rows
        try:
            async with self._turns[key_name]:
                yield
        finally:
            self._rows[key_name] -= rows
