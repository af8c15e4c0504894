"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CELL_CHARACTERS
from truthserum.parsing import Cells
from truthserum.parsing.words import name_key
from truthserum.tables.batches import Record
from truthserum.tables.formulas import unescaped
from truthserum.tables.layout import find_layout
from truthserum.tables.options import NO_DELIMITER, ReadOptions
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table

_DELIMITERS = [",", ";", "\t", "|", " "]
_HEADER_LINES = 30
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 50_000
_TABBED = re.compile(r"[^,;|]\t")
_EXCEL_HINT = re.compile(r"sep=(.)[\r\n]+")


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    start, lines = source.start(), source.lines(options.encoding)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample[0], options = "\n", replace(options, delimiter=options.delimiter or hint[1])
    delimiter, quote = _dialect_of(sample, start, options, expected)
    records = _records(chain(sample, lines), delimiter, quote, source)
    layout = find_layout(records, source, options.header_line, expected, ragged=False)
    for batch in layout.batches():
        grid = np.array([cells for _, cells in batch], dtype=np.dtypes.StringDType())
        yield Table(layout.names, [_column(cells) for cells in grid.T], np.array([line for line, _ in batch]))


def _dialect_of(
    sample: Sequence[str], start: bytes, options: ReadOptions, expected: Sequence[str]
) -> tuple[str, str]:
    """The delimiter and the quote that give the most regular table. A tie goes to the first."""
    lines = [line[:_SAMPLE_CHARACTERS].strip("\r\n ").replace("\0", "") for line in sample]
    dialects = [
        SimpleDialect(delimiter, quote, "")
        for delimiter in ([options.delimiter] if options.delimiter else _delimiters_for(lines, expected))
        for quote in (_quotes_for(start, delimiter) if options.quote is None else [options.quote])
    ]
    scores = ConsistencyDetector().compute_consistency_scores("\n".join(lines)[:_SAMPLE_CHARACTERS], dialects)
    best = max(dialects, key=lambda dialect: scores[dialect].Q or 0)
    return str(best.delimiter), str(best.quotechar)


def _delimiters_for(lines: Sequence[str], expected: Sequence[str]) -> list[str]:
    """Those under which the header has an expected name, since sentences look like columns of words."""
    keys = {name_key(name) for name in expected if not name.isdigit()}

    def has_name(line: str, delimiter: str) -> bool:
        return any(name_key(cell).strip("\"'") in keys for cell in line.split(delimiter) if "\t" not in cell)

    top = [line for line in lines[:_HEADER_LINES] if line]
    found = [mark for mark in _DELIMITERS if any(mark in line and has_name(line, mark) for line in top)]
    if top and has_name(top[0], NO_DELIMITER) and found in ([], [" "]):
        return [NO_DELIMITER]
    # Sentences hold commas and spaces by chance, but no tabs.
    return found or (["\t"] if all(map(_TABBED.search, top)) else [NO_DELIMITER, *_DELIMITERS])


def _quotes_for(start: bytes, delimiter: str) -> list[str]:
    """Apostrophes may be quotes only if they enclose some cells, and no other cell starts with a quote."""
    text = start.decode(errors="ignore").replace("\0", "").rpartition("\n")[0]
    edge = f"[{re.escape(delimiter)}\r\n]"
    bare = re.sub(rf"(^|{edge}) *'(?:[^']|'')*+'(?= *(?:{edge}|$))", r"\1", text)
    return ['"'] if bare == text or re.search(rf"(?:^|{edge}) *['\"]", bare) else ["'", '"']


def _records(lines: Iterator[str], delimiter: str, quote: str, source: TableSource) -> Iterator[Record]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    # Without `strict`, a quote that is never closed would swallow the rows below it.
    reader = csv.reader(
        (line.replace("\t", " ") for line in lines) if delimiter == " " else lines,
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if delimiter == " " and cells[-1:] == [""]:
                cells.pop()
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
            "fix it, or pass --quote none if quotes are ordinary characters in this file."
        ) from error


def _column(cells: Cells) -> Cells:
    cells = cells.copy()
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        cells[row] = unescaped(cells[row])
    return cells
