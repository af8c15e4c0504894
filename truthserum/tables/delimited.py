"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import clevercsv
import numpy as np

from truthserum.cells import Cells
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CELL_CHARACTERS
from truthserum.tables.formulas import unescaped
from truthserum.tables.layout import Record, find_layout
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import Source
from truthserum.tables.table import Table

_DELIMITERS = [",", ";", "\t", "|", " "]
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 50_000
_EXCEL_HINT = re.compile(r"sep=(.)[\r\n]+")


def read(source: Source, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    lines = source.lines(options.encoding)
    sample = _sample(lines)
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample[0], options = "\n", replace(options, delimiter=options.delimiter or hint[1])
    records = _records(
        chain(sample, lines), options.delimiter or _delimiter_of(sample), options.quote, source
    )
    layout = find_layout(records, source, options.header_line, expected, ragged=False)
    for batch in layout.batches():
        grid = np.array([cells for _, cells in batch], dtype=np.dtypes.StringDType())
        yield Table(layout.names, [_column(cells) for cells in grid.T], np.array([line for line, _ in batch]))


def _sample(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    for line in lines:
        sample.append(line)
        if len(sample) == _SAMPLE_LINES or (len(sample) > 2 and sum(map(len, sample)) > _SAMPLE_CHARACTERS):
            break
    return sample


def _delimiter_of(sample: Sequence[str]) -> str:
    text = "\n".join(line[:_SAMPLE_CHARACTERS].strip("\r\n ") for line in sample).replace("\0", "")
    dialect = clevercsv.Detector().detect(text, delimiters=_DELIMITERS)
    # A file of one column has no delimiter, so it gets one that no text holds.
    return "," if dialect is None else dialect.delimiter or "\x1f"


def _records(lines: Iterator[str], delimiter: str, quote: str, source: Source) -> Iterator[Record]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    # Without `strict`, a quote that is never closed would swallow the rows below it.
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise LimitError(
                f"Line {line} of {source.name} starts a cell longer than the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters: is a quote left open?"
            ) from error
        raise InputError(
            f"Line {line} of {source.name} has a quote that does not close at the end of its cell: "
            "mend it, or pass --quote none if quotes are ordinary characters in this file."
        ) from error


def _column(cells: Cells) -> Cells:
    cells = cells.copy()
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        cells[row] = unescaped(cells[row])
    return cells
