"""`ask`: every item of a table put to every voter, and the table with their answers."""

import asyncio
from collections.abc import Callable
from typing import Any

from truthserum.asking.jury_file import JuryFile
from truthserum.asking.prompts import field_text
from truthserum.asking.runs import Run
from truthserum.decisions.calls import Call
from truthserum.encoding.schema import KEPT_PREFIX
from truthserum.errors import InputError
from truthserum.parsing import counted, listed, shown
from truthserum.parsing.answers import AnswerReader
from truthserum.parsing.companions import COMPANIONS, companion_name
from truthserum.parsing.words import match_names
from truthserum.tables import Table


def items_of(jury: JuryFile, table: Table) -> list[dict[str, str]]:
    """For each row, the text of the columns that the prompts name, which an export calls kept:NAME."""
    kept = {field: KEPT_PREFIX + field for field in jury.fields if KEPT_PREFIX + field in table.names}
    found = kept | match_names(jury.fields, table.names)
    if absent := [field for field in jury.fields if field not in found]:
        raise InputError(
            f"The jury's prompts name {listed(absent)}, but the columns of {table.source} are "
            f"{listed(table.names)}. If the braces are meant as text, double them."
        )
    texts = [[field_text(field, cell) for cell in table.column(found[field]).tolist()] for field in found]
    return [dict(zip(found, row, strict=True)) for row in zip(*texts, strict=True)]


class VoteSheet:
    """A table's items, and the answers so far. A vote that the table already has is not asked for."""

    def __init__(self, jury: JuryFile, table: Table) -> None:
        self._jury, self._items = jury, items_of(jury, table)
        self.columns: dict[str, list[Any]] = {
            name: [field_text(name, cell) or None for cell in cells.tolist()]
            for name, cells in zip(table.names, table.columns, strict=True)
        }
        reader = AnswerReader(jury.labels)
        for voter, name in match_names(list(jury.voters), table.names).items():
            self.columns[voter] = cells = self.columns.pop(name)
            if any(cells) and all(reader.position(cell) is None for cell in cells):
                raise InputError(
                    f"The column {shown(name)} of {table.source} has a voter's name, but holds no votes: "
                    "rename one of them."
                )
        for voter in jury.voters:
            companions = [one for one in COMPANIONS if one != "agreement" or jury.beliefs]
            for name in (voter, *(companion_name(voter, companion) for companion in companions)):
                cells = self.columns.pop(name, [None] * len(table))
                self.columns[name] = cells if name == voter else _numbers(name, cells, table)
        self.notices = []
        if self.votes:
            self.notices.append(
                f"{table.source} already has {counted(self.votes, 'vote')}, which will be kept. "
                "After a change of prompt or model, clear them."
            )
        if empty := [row for row, item in enumerate(self._items) if not any(item.values())]:
            self.notices.append(
                f"No voter is asked about {counted(len(empty), 'row')} with no text for the prompts. "
                f"{table.place(empty[0])} is the first."
            )

    async def fill(self, run: Run, on_progress: Callable[[int, int], None]) -> None:
        """`on_progress` is given the rows that are done, and the rows in all."""
        wanted: dict[int, list[str]] = {}
        for row, item in enumerate(self._items):
            for voter in self._jury.voters:
                if self.columns[voter][row] is None and any(item.values()):
                    if (call := run.earlier_answer(voter, item)) is None:
                        wanted.setdefault(row, []).append(voter)
                    else:
                        self._enter(row, call)
        done = len(self._items) - len(wanted)

        async def ask_about(row: int) -> None:
            nonlocal done
            if run.stopped is None:
                for call in await asyncio.gather(*(run.ask(name, self._items[row]) for name in wanted[row])):
                    self._enter(row, call)
                done += run.stopped is None
                on_progress(done, len(self._items))

        on_progress(done, len(self._items))
        if wanted:
            await run.test({voter: None for voters in wanted.values() for voter in voters})
            await run.for_each(wanted, ask_about)

    @property
    def votes(self) -> int:
        return sum(vote is not None for voter in self._jury.voters for vote in self.columns[voter])

    def _enter(self, row: int, call: Call) -> None:
        self.columns[call.voter][row] = call.vote
        for companion in COMPANIONS:
            if (column := self.columns.get(companion_name(call.voter, companion))) is not None:
                column[row] = getattr(call, companion)


def _numbers(name: str, cells: list[str | None], table: Table) -> list[float | None]:
    try:
        return [None if cell is None else float(cell) for cell in cells]
    except ValueError:
        raise InputError(f"The column {shown(name)} of {table.source} must hold plain numbers.") from None
