"""Tables of votes and true labels, as the one table of votes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.aggregation.columns import ITEM, VoteColumns, VoteTable, find_sheets
from truthserum.aggregation.entries import Entries, Names, answers_by_voter, read_entries
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Flags, Floats, Integers, join_rows
from truthserum.errors import InputError, LimitError
from truthserum.parsing import CellError, counted, listed, shown
from truthserum.parsing.answers import AnswerReader
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.companions import companion_name, read_share
from truthserum.parsing.numbers import looks_like_number, read_number
from truthserum.parsing.vote_labels import labels_of_answers, listed_labels
from truthserum.parsing.words import TRUTH, key_of, spelling_of, text_of
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table
from truthserum.tables.distinct import distinct_cells
from truthserum.tables.formulas import unescaped

_MOST_SHARES = 25_000_000
_NOBODY = -1


@dataclass(frozen=True, kw_only=True)
class VoteFile:
    """Items are in the order in which they first come, and voters in the order of their names."""

    votes: Votes
    labels: list[str]
    items: dict[str, list[str]]  # by column: `item`, or the several that name an item together
    voters: list[str]
    unreadable: Integers  # (voters,): how many of its answers name no one label
    truth: Integers  # (items,): a label's position, or ABSTAIN where it is not known
    picked: Flags  # (items,): marked in the `check` column of an earlier output
    groups: list[str] | None  # each item's cell in the column that `by` names
    notices: list[str]


@dataclass(frozen=True)
class _Block:
    """The entries of one column of votes."""

    sheet: VoteTable
    rows: Integers
    entries: Entries


def read_votes(tables: Sequence[Table], columns: VoteColumns, labels: Sequence[object] = ()) -> VoteFile:
    """`labels` is the whole list. Without it, they are found from the votes."""
    sheets = sorted(find_sheets(tables, columns), key=lambda sheet: not sheet.votes)
    notices, missing = [notice for table in tables for notice in table.notices], tables[0].missing
    items, voters, numbers = Names(), Names(), {"": 0}
    item_of = [_item_numbers(sheet, items, notices) for sheet in sheets]
    blocks = [
        block
        for sheet, own in zip(sheets, item_of, strict=True)
        for block in _blocks(
            sheet if columns.agreement else _stating_beliefs(sheet, own), own, voters, numbers
        )
    ]
    entries, answers = join_rows([block.entries for block in blocks]), list(numbers)
    if not len(entries.item):
        raise InputError("Every vote is blank.")
    if labels:
        classes = listed_labels(labels)
    else:
        classes = _with_expected(
            labels_of_answers(answers_by_voter(entries, answers, voters.spellings)), sheets
        )
    if len(entries.item) * len(classes) > _MOST_SHARES:
        raise LimitError(
            f"Votes times labels are over the limit of {_MOST_SHARES:,}: split the file by item."
        )
    reader = AnswerReader(classes, missing)
    if any(sheet.expected for sheet in sheets):
        entries = replace(
            entries, expected=np.concatenate([_expected(one, reader, classes) for one in blocks])
        )
    reading = read_entries(
        entries,
        answers=answers,
        labels=classes,
        items=len(items.parts),
        voters=voters.spellings,
        locate=partial(_locate, blocks),
        missing=missing,
    )
    if (reading.votes.vote == ABSTAIN).all():
        example = next(iter(answers[1:]))
        raise InputError(f"No vote is one of the labels, {listed(classes)}: the first is {shown(example)}.")
    if len(reading.unreadable):
        first = reading.unreadable[0]
        notices.append(
            f"{_locate(blocks, first)[1]}: {shown(answers[entries.answer[first]])} names no one label."
        )
    of_items = partial(_of_items, list(zip(sheets, item_of, strict=True)), len(items.parts))
    titles = sheets[0].item if len(sheets[0].item) > 1 else [ITEM]
    truth = of_items("truth", partial(_true_label, reader, classes), ABSTAIN).astype(np.int64)
    picked = of_items("check", lambda cell: TRUTH.get(key_of(cell), False), False).astype(np.bool_)
    if unchecked := int((picked & (truth == ABSTAIN)).sum()):
        notices.append(f"The truth is still blank for {unchecked:,} of the {picked.sum():,} marked to check.")
    return VoteFile(
        votes=reading.votes,
        labels=classes,
        items=dict(zip(titles, map(list, zip(*items.parts, strict=True)), strict=True)),
        voters=reading.voters,
        unreadable=reading.unreadable_by_voter,
        truth=truth,
        picked=picked,
        groups=of_items("by", spelling_of, "").tolist() if columns.by else None,
        notices=notices,
    )


def _item_numbers(sheet: VoteTable, items: Names, notices: list[str]) -> Integers:
    """(rows,). A table with no votes adds no items."""
    table = sheet.table
    if not sheet.item:
        notices.append(f"{table.source} has no column {shown(ITEM)}, so its rows are numbered from 1.")
        return np.array([items.number(row) for row in range(1, len(table) + 1)])
    names = list(zip(*(_read(table, column, _text).tolist() for column in sheet.item), strict=True))
    distinct = dict.fromkeys(names)
    if (blank := ("",) * len(sheet.item)) in distinct:
        place = table.place(names.index(blank))
        raise InputError(f"{place}, column {shown(sheet.item[0])}: the item is blank.")
    found = {name: items.number(*name) if sheet.votes else items.find(*name) for name in distinct}
    for name in [name for name, number in found.items() if number is None]:
        # An output that was saved again as a workbook keeps the apostrophes that guard against formulas.
        found[name] = items.find(*map(unescaped, name))
    if unknown := [" ".join(name) for name, number in found.items() if number is None]:
        if len(unknown) == len(found):
            raise InputError(f"No item of {table.source}, such as {shown(unknown[0])}, is among the votes.")
        notices.append(
            f"Left out {counted(len(unknown), 'item')} that only {table.source} has: {listed(unknown, 3)}."
        )
    numbers = {name: _NOBODY if number is None else number for name, number in found.items()}
    return np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))


def _stating_beliefs(sheet: VoteTable, items: Integers) -> VoteTable:
    """Labelling tools export an `agreement` of their own: how far an item's voters did agree, up to 100%."""
    if sheet.agreement is None:
        return sheet
    figures = _read(
        sheet.table, sheet.agreement, lambda cell: read_number(cell, ",") if _is_plain(cell) else 0
    )
    of_item = np.zeros(items.max() + 1)
    of_item[items] = figures
    is_measured = (of_item[items] == figures).all() and figures.max() >= 1 and len(items) > len(set(items))
    return replace(sheet, agreement=None) if is_measured else sheet


def _is_plain(cell: object) -> bool:
    return looks_like_number(cell) and "%" not in str(cell)


def _blocks(sheet: VoteTable, items: Integers, voters: Names, answers: dict[str, int]) -> Iterator[_Block]:
    table = sheet.table
    for column in sheet.votes:
        answer = _read(table, column, lambda cell: answers.setdefault(_text(cell), len(answers)))
        if sheet.voter is None:
            voter = np.full(len(table), voters.number(sheet.only_voter or column))
        else:
            voter = _read(
                table, sheet.voter, lambda cell: voters.number(name) if (name := _text(cell)) else _NOBODY
            )
        rows = np.flatnonzero(answer)
        if (unsigned := rows[voter[rows] == _NOBODY]).size:
            raise InputError(f"{table.place(unsigned[0])}, column {shown(sheet.voter)}: the voter is blank.")
        entries = Entries(
            item=items[rows],
            voter=voter[rows],
            answer=answer[rows],
            probability=_shares(table, table.find(companion_name(column, "probability")), rows),
            agreement=_shares(
                table, sheet.agreement or table.find(companion_name(column, "agreement")), rows
            ),
            expected=np.empty((len(rows), 0)),
            needs_belief=np.full(len(rows), bool(sheet.voter or sheet.only_voter)),
        )
        yield _Block(sheet, rows, entries)


def _locate(blocks: Sequence[_Block], entry: int) -> tuple[int, str]:
    for block in blocks:
        if entry < len(block.rows):
            break
        entry -= len(block.rows)
    return int(block.rows[entry]), block.sheet.table.place(block.rows[entry])


def _with_expected(labels: list[str], sheets: Sequence[VoteTable]) -> list[str]:
    """With those that have a column of expected shares but no vote."""
    for label in (label for sheet in sheets for label in sheet.expected):
        if AnswerReader(labels).position(label) is None:
            labels.append(label)
    if len(labels) < 2:
        raise InputError("The votes have fewer than two labels: list them all with --labels.")
    return labels


def _expected(block: _Block, reader: AnswerReader, labels: Sequence[str]) -> Floats:
    shares, columns = np.full((len(block.rows), len(labels)), np.nan), dict[int, str]()
    for label, column in block.sheet.expected.items():
        if (position := reader.position(label)) is None:
            raise InputError(f"{shown(column)} is for {shown(label)}, which is not one of {listed(labels)}.")
        if (first := columns.setdefault(position, column)) != column:
            raise InputError(f"One label has two columns of expected shares: {listed([first, column])}.")
        shares[:, position] = _shares(block.sheet.table, column, block.rows)
    return shares


def _of_items(
    sheets: Sequence[tuple[VoteTable, Integers]],
    items: int,
    role: str,
    read: Callable[[Any], Any],
    blank: Any,
) -> NDArray[Any]:
    """(items,): a value that may stand on any of an item's rows, in any of the tables."""
    values = np.full(items, blank, dtype=object)
    for sheet, item in sheets:
        if (column := getattr(sheet, role)) is None:
            continue
        cells = _read(sheet.table, column, read)
        rows = np.flatnonzero((cells != blank) & (item != _NOBODY))
        new = rows[values[item[rows]] == blank][::-1]
        values[item[new]] = cells[new]
        if (differing := rows[values[item[rows]] != cells[rows]]).size:
            cause = "true label" if role == "truth" else f"{shown(column)}; --item can name several columns"
            raise InputError(
                f"{sheet.table.place(differing[0])}: an earlier row gives this item another {cause}."
            )
    return values


def _read(table: Table, column: str, read: Callable[[Any], Any]) -> NDArray[Any]:
    """Each distinct cell is read once."""
    (cells, codes), faults, values = distinct_cells(table.column(column)), BadCells(table.place), []
    for code, cell in enumerate(cells):
        try:
            values.append(read(cell))
        except CellError as error:
            faults.bad_cell(int(np.argmax(codes == code)), column, cell, error)
    faults.check()
    return np.array(values, dtype=object if isinstance(values[0], str) else None)[codes]


def _shares(table: Table, column: str | None, rows: Integers) -> Floats:
    return np.full(len(rows), np.nan) if column is None else _read(table, column, read_share)[rows]


def _text(cell: Any) -> str:
    """A list of one, as labelling tools keep a choice, is that one."""
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    if isinstance(cell, list) and len(cell) < 2:
        return _text(cell[0]) if cell else ""
    return (
        json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else text_of(cell)
    )


def _true_label(reader: AnswerReader, labels: Sequence[str], cell: object) -> int:
    text = _text(cell)
    if (position := reader.position(text)) is not None:
        return position
    if not reader.is_blank(text):
        raise CellError(
            f"is not one of the labels, {listed(labels)}: fix it, list them all with --labels, "
            "or pass it to --missing"
        )
    return ABSTAIN
