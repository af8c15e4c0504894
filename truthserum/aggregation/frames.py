"""`truthserum.aggregate`: the command of that name, for data frames."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from truthserum.aggregation.columns import ITEM, VoteColumns
from truthserum.aggregation.running import aggregate_tables
from truthserum.aggregation.wording import reading_lines
from truthserum.errors import InputError
from truthserum.measures.objective import OBJECTIVES, ObjectiveName
from truthserum.tables import ReadOptions
from truthserum.tables.frames import frame_like, is_frame, table_of
from truthserum.tables.reader import without_missing

_log = logging.getLogger("truthserum")


def aggregate(
    frame: Any,
    *more: Any,
    item: str | Sequence[str] | None = None,
    voter: str = "voter",
    vote: str = "vote",
    votes: str | Sequence[str] = (),
    agreement: str | None = None,
    expected: Mapping[str, str] | None = None,
    truth: str | None = None,
    labels: Sequence[object] = (),
    missing: Sequence[object] = (),
    objective: ObjectiveName = "accuracy",
    pick: int | None = None,
    by: str | None = None,
) -> Any:
    """Decide items from their votes, and return the command's table as a frame of the same library.

    Each frame stands for a file, and each keyword for the flag of its name. With pandas, the result's
    `attrs` hold the figures that `--json` prints.
    """
    frames = [frame, *more]
    if not all(is_frame(one) and len(one) for one in frames):
        raise InputError("Pass one or more data frames that have rows.")
    if objective not in OBJECTIVES:
        raise InputError(f"The objective is one of {', '.join(OBJECTIVES)}.")
    if any(isinstance(own, str) or not isinstance(own, Iterable) for own in (labels, missing)):
        raise InputError("Pass labels and missing as lists, such as ['pass', 'fail'].")
    columns = VoteColumns(
        item=item if item is None or isinstance(item, str) else ",".join(item),
        voter=voter,
        vote=vote,
        votes=[votes] if isinstance(votes, str) else list(votes),
        agreement=agreement,
        expected=expected or {},
        truth=truth,
        by=by,
    )
    options = ReadOptions(missing=tuple(map(str, missing)))
    tables = [without_missing(table_of(_with_index(one, columns.names)), options) for one in frames]
    if more:
        tables = [replace(table, source=f"frame {number}") for number, table in enumerate(tables, 1)]
    result = aggregate_tables(tables, columns, labels=list(labels), objective=objective, pick=pick)
    for line in reading_lines(result):
        _log.warning("%s", line)
    cells = {name: own for name, (_, own) in result.item_columns().items()}
    # Where nothing names the items, each row is one, and keeps its place in the index.
    decided = type(frame)(cells) if item or tables[0].find(ITEM) else frame_like(frame, cells)
    if hasattr(decided, "attrs"):
        decided.attrs.update(result.summary.model_dump())
    return decided


def _with_index(frame: Any, names: Sequence[str]) -> Any:
    """A level of pandas' index is a column, if it has one of these names."""
    levels = frame.index.names if hasattr(frame, "index") else []
    wanted = [level for level in levels if level in names and level not in frame.columns]
    return frame.reset_index(wanted) if wanted else frame
