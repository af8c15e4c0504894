"""Workbooks of Excel 2007 and later. openpyxl is slow, but it tells a percentage from a number."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import from_excel

from truthserum.errors import LimitError
from truthserum.limits import MAX_WORKBOOK_BYTES
from truthserum.tables.batches import Record
from truthserum.tables.source import TableSource
from truthserum.tables.workbooks.sheet import Merge, Sheet, as_shown, reading

_READ_AT_ONCE = 1000
_CHUNK_BYTES, _OVERLAP_BYTES = 4_000_000, 10_000
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# openpyxl has taken the escape off a literal _x0020_, so only those of control characters can be told.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_ASIAN_DATE_FORMATS = frozenset([*range(27, 37), *range(50, 59), *range(71, 79), 80, 81])
"""The built-in formats of Chinese, Japanese, Korean and Thai Excel, which openpyxl takes for numbers."""

_UNSAVED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


@contextmanager
def sheets_of(source: TableSource) -> Iterator[list[Sheet]]:
    with source.seekable() as file:
        with reading(source, "xlsx"):
            _check_size(file, source)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield [
                Sheet(
                    title=sheet.title,
                    visible=sheet.sheet_state == "visible",
                    records=partial(_records, sheet, source),
                    merges=partial(_scan, sheet, source),
                )
                for sheet in book.worksheets
            ]


def _check_size(file: IO[bytes], source: TableSource) -> None:
    with ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise LimitError(f"{source.name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes, the limit.")


def _records(sheet: Any, source: TableSource) -> Iterator[Record]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with reading(source, "xlsx"):
            some = [(number, list(map(_value, row))) for number, row in islice(rows, _READ_AT_ONCE)]
        if not some:
            return
        yield from some


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        value = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    elif type(value) in (int, float) and cell.style_array.numFmtId in _ASIAN_DATE_FORMATS:
        value = from_excel(value, cell.parent.parent.epoch)
    return as_shown(value, lambda: cell.number_format)


def _scan(sheet: Any, source: TableSource) -> list[Merge]:
    """The merged cells, and a notice of formulas with no value. openpyxl streams neither."""
    ranges: set[bytes] = set()
    text, unsaved = b"", None
    with reading(source, "xlsx"), sheet._get_source() as xml:
        while chunk := xml.read(_CHUNK_BYTES):
            text = text[-_OVERLAP_BYTES:] + chunk
            ranges.update(_MERGE.findall(text))
            unsaved = unsaved or (b"<f" in text and _UNSAVED_FORMULA.search(text))
        bounds = [range_boundaries(cells.decode()) for cells in ranges]
    if unsaved:
        source.notices.append(
            f"Formulas in {source.name} have no saved value, the first in {unsaved[1].decode()}, "
            "and are read as blank: open the workbook in a spreadsheet program and save it."
        )
    return [Merge(top, bottom, left - 1) for left, top, _, bottom in bounds]
