"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import clevercsv
import numpy as np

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
_RFC_4180 = clevercsv.dialect.SimpleDialect(",", '"', "")
_EXCEL_HINT = re.compile(r"sep=(.)[\r\n]+")


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    start, lines = source.start(), source.lines(options.encoding)
    sample = _sample(lines)
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample[0], options = "\n", replace(options, delimiter=options.delimiter or hint[1])
    delimiter, quote = _dialect_of(sample, options, expected)
    if options.quote is None and quote == "'" and not _single_quotes_enclose(start, delimiter):
        quote = '"'
    records = _records(chain(sample, lines), delimiter, quote, source)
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


def _dialect_of(sample: Sequence[str], options: ReadOptions, expected: Sequence[str]) -> tuple[str, str]:
    """The delimiter and the quote. A sample with no quotes says nothing of the lines below it."""
    lines = [line[:_SAMPLE_CHARACTERS].strip("\r\n ").replace("\0", "") for line in sample]
    allowed = [options.delimiter] if options.delimiter else _allowed_delimiters(lines, expected)
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=allowed) or _RFC_4180
    quote = "'" if dialect.quotechar == "'" else '"'
    return (
        options.delimiter or dialect.delimiter or NO_DELIMITER,
        quote if options.quote is None else options.quote,
    )


def _allowed_delimiters(lines: Sequence[str], expected: Sequence[str]) -> list[str]:
    """Those under which the header has an expected name, since sentences look like columns of words."""
    keys = {name_key(name) for name in expected if not name.isdigit()}

    def has_name(cells: Sequence[str]) -> bool:
        return any(name_key(cell).strip("\"'") in keys for cell in cells if "\t" not in cell)

    top = [line for line in lines[:_HEADER_LINES] if line]
    found = [mark for mark in _DELIMITERS if any(mark in line and has_name(line.split(mark)) for line in top)]
    if has_name(top[:1]) and found in ([], [" "]):
        return [NO_DELIMITER]
    # Sentences hold commas and spaces by chance, but no tabs.
    return found or (["\t"] if all(map(_TABBED.search, top)) else _DELIMITERS)


def _single_quotes_enclose(start: bytes, delimiter: str) -> bool:
    """Whether no cell starts with a quote, other than those that single quotes enclose whole."""
    text = start.decode(errors="ignore").replace("\0", "").rpartition("\n")[0]
    edge = f"[{re.escape(delimiter)}\r\n]"
    bare = re.sub(rf"(^|{edge}) *'(?:[^']|'')*+'(?= *(?:{edge}|$))", r"\1", text)
    return not re.search(rf"(?:^|{edge}) *['\"]", bare)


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
            "mend it, or pass --quote none if quotes are ordinary characters in this file."
        ) from error


def _column(cells: Cells) -> Cells:
    cells = cells.copy()
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        cells[row] = unescaped(cells[row])
    return cells
