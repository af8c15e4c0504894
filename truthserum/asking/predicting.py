"""`predict --jury`: a table's rows, with the votes that each needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from truthserum.asking.cascade import AskingStopped, ask_as_needed
from truthserum.asking.runs import Run
from truthserum.asking.table import items_of
from truthserum.decisions.calls import Asking, Call
from truthserum.inference.model import Model
from truthserum.parsing.companions import STATED, companion_name
from truthserum.parsing.words import match_names
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table
from truthserum.tables.joining import with_blank_columns
from truthserum.tables.table import as_cells


async def ask_for_table(
    model: Model, table: Table, run: Run, on_row: Callable[[], None]
) -> tuple[Table, list[Asking]]:
    """The table with its new votes, and how each row got them. A bad row stops it before any call."""
    jury = run.jury
    only_votes = match_names(list(jury.voters), table.names) and not match_names(jury.fields, table.names)
    items: Sequence[Mapping[str, str]] = [{}] * len(table) if only_votes else items_of(jury, table)
    stated = [companion_name(voter, part) for voter in jury.voters for part in STATED]
    table = with_blank_columns(table, [*jury.voters, *stated])
    encoded = model.encoder.encode_table(table)
    leads, askings = model.lead(encoded), dict[int, Asking]()

    async def ask(row: int, voter: str) -> Call:
        call = await run.ask(voter, items[row])
        if run.stopped and call.failure == "skipped":
            raise AskingStopped("run_stopped")
        return call

    async def lead_after(row: int, calls: list[Call]) -> float:
        answered = _with_answers(table.take(slice(row, row + 1)), [calls])
        return float(model.lead(model.encoder.encode_table(answered))[0])

    async def follow_cascade(row: int) -> None:
        askings[row] = await ask_as_needed(
            model,
            encoded.votes[row] != ABSTAIN,
            leads[row],
            ask=partial(ask, row) if any(items[row].values()) else None,
            lead_after=partial(lead_after, row),
        )
        on_row()

    await run.for_each(range(len(table)), follow_cascade)
    in_order = [askings[row] for row in range(len(table))]
    return _with_answers(table, [asking.calls for asking in in_order]), in_order


def _with_answers(table: Table, calls: Sequence[Sequence[Call]]) -> Table:
    answers: dict[str, dict[int, object]] = {}
    for row, of_row in enumerate(calls):
        for call in of_row:
            if call.vote is not None:
                answers.setdefault(call.voter, {})[row] = call.vote
                for part in STATED:
                    answers.setdefault(companion_name(call.voter, part), {})[row] = getattr(call, part)
    columns = list(table.columns)
    for name, own in answers.items():
        position = table.names.index(table.resolve(name))
        columns[position] = as_cells(
            [own.get(row, cell) for row, cell in enumerate(columns[position].tolist())]
        )
    return replace(table, columns=columns)
