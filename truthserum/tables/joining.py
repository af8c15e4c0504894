"""Tables put one below another, or side by side."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from truthserum.errors import InputError
from truthserum.parsing import Cells, Notation, listed
from truthserum.parsing.images import SUFFIXES
from truthserum.parsing.numbers import has_two_readings
from truthserum.parsing.words import key_of, match_names, spelling_of
from truthserum.tables.table import Table, as_cells

_OTHER_MARKS = str.maketrans(".,", ",.")
_DAY_AND_MONTH = re.compile(r"^(\d\d?)([-/.])(\d\d?)(?=\2(?:\d{4}|\d\d)\b)")


def joined(batches: Sequence[Table]) -> Table:
    """The batches of one file. In JSON a key may first appear late, so the last has the most columns."""
    last = batches[-1]
    columns = [
        _stacked([batch.columns[at] if at < len(batch.names) else _blanks(batch) for batch in batches])
        for at in range(len(last.names))
    ]
    lines = np.concatenate([batch.lines for batch in batches if batch.lines is not None])
    return replace(last, columns=columns, lines=lines)


def joined_by_name(files: Sequence[Table]) -> Table:
    """Several files as one table, with the first file's columns. Those that a later one lacks are blank."""
    first, *others = files
    if not others:
        return first
    notation = replace(
        first.notation,
        decimal=first.notation.decimal or ("." if any(file.notation.decimal for file in others) else None),
        date_order=next(filter(None, (file.notation.date_order for file in files)), None),
    )
    notices, parts = [notice for file in files for notice in file.notices], [first.columns]
    for file in others:
        found = match_names(first.names, file.names)
        absent = [name for name in first.names if name not in found]
        spare = [name for name in file.names if name not in found.values()]
        if not found or (not first.has_header and (absent or spare)):
            raise InputError(f"The columns of {file.source} do not match those of {first.source}.")
        if absent:
            notices.append(f"{file.source} lacks {listed(absent, 5)}, taken as blank in its rows.")
        if spare:
            notices.append(f"Left out {listed(spare, 5)} of {file.source}, which {first.source} lacks.")
        own = (file.column(found[name]) if name in found else _blanks(file) for name in first.names)
        parts.append([_respelt(cells, file, notation, first.folder) for cells in own])
    return replace(
        first,
        columns=list(map(_stacked, zip(*parts, strict=True))),
        lines=np.concatenate([file.lines for file in files if file.lines is not None]),
        origins=np.concatenate(list(map(_origins, files))),
        notation=notation,
        notices=tuple(notices),
    )


def with_blank_columns(table: Table, names: Sequence[str]) -> Table:
    """With a blank column for each of these names that it lacks."""
    found = match_names(names, table.names)
    absent = [name for name in dict.fromkeys(names) if name not in found]
    if not absent or not table.has_header:
        return table
    return replace(
        table, names=[*table.names, *absent], columns=[*table.columns, *[_blanks(table)] * len(absent)]
    )


def can_join(first: Table, other: Table, key: str) -> bool:
    """Whether a column names each row of both, and they have rows in common and agree on those."""
    if not (first.find(key) and other.find(key)):
        return False
    own, others = _rows_by_key(first, key), _rows_by_key(other, key)
    common = own.keys() & others.keys()
    if not common or (len(own), len(others)) != (len(first), len(other)):
        return False
    mine, theirs = (np.array([rows[name] for name in common]) for rows in (own, others))
    return all(
        list(map(key_of, first.column(name)[mine].tolist()))
        == list(map(key_of, other.column(spelt)[theirs].tolist()))
        for name, spelt in match_names(first.names, other.names).items()
    )


def joined_on(first: Table, other: Table, key: str) -> Table:
    """The other table's further columns beside the first's, and its further rows below."""
    others, shared = _rows_by_key(other, key), match_names(first.names, other.names).values()
    rows = np.array([others.get(name, -1) for name in _rows_by_key(first, key)])
    names = [name for name in other.names if name not in shared]
    beside = [np.append(other.column(name).astype(object), np.array(None))[rows] for name in names]
    wider = replace(first, names=[*first.names, *names], columns=[*first.columns, *beside])
    further = other.take(np.setdiff1d(np.arange(len(other)), rows))
    return joined_by_name([wider, further] if len(further) else [wider])


def _rows_by_key(table: Table, key: str) -> dict[str, int]:
    return {spelling_of(cell): row for row, cell in enumerate(table.column(key).tolist())}


def _origins(file: Table) -> Cells:
    return (
        as_cells([(file.line_word, file.source)]).repeat(len(file)) if file.origins is None else file.origins
    )


def _respelt(cells: Cells, file: Table, notation: Notation, folder: Path) -> Cells:
    """Cells that have two readings, and the paths of images, so that they mean in the whole what they did."""
    other_marks = (file.notation.decimal or ".") != (notation.decimal or ".")
    other_order = file.notation.date_order not in (None, notation.date_order)
    if cells.dtype.kind not in "OT" or not (other_marks or other_order or file.folder != folder):
        return cells

    @cache
    def respelt(text: str) -> str:
        if text.lower().endswith(SUFFIXES) and file.folder != folder:
            return str(file.folder.absolute() / text)
        if other_marks and has_two_readings(text):
            return text.translate(_OTHER_MARKS)
        return _DAY_AND_MONTH.sub(r"\3\2\1", text) if other_order else text

    return as_cells([respelt(cell) if isinstance(cell, str) else cell for cell in cells.tolist()])


def _blanks(table: Table) -> Cells:
    return np.full(len(table), None)


def _stacked(parts: Sequence[Cells]) -> Cells:
    alike = len({part.dtype for part in parts}) == 1
    return np.concatenate(parts if alike else [part.astype(object) for part in parts])
