"""A column's distinct cells, so that each is read once however often it comes."""

from typing import Any

import numpy as np

from truthserum.arrays import Integers
from truthserum.parsing import Cells


def distinct_cells(column: Cells) -> tuple[list[Any], Integers]:
    """In the order in which they first come, and each row's place among them."""
    cells = column.tolist()
    # By type too, since True equals 1; by text, since NaN differs from itself and a list has no hash.
    marks = [cell if type(cell) is str else (type(cell), str(cell)) for cell in cells]
    distinct = dict(zip(marks, cells, strict=True))
    code_of = {mark: code for code, mark in enumerate(distinct)}
    return list(distinct.values()), np.fromiter(map(code_of.__getitem__, marks), np.int64, len(marks))
