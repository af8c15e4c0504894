"""The reader's argument and flags, which every command that reads a table shares."""

import csv
import functools
import io
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from truthserum.tables import FORMATS, ReadOptions
from truthserum.tables.options import NO_DELIMITER

TABLE_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)
data_argument = click.argument("data", type=TABLE_PATH)
output_option = click.option(
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="A .csv, .tsv or .parquet file to write, in place of CSV on standard output.",
)

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "none": NO_DELIMITER}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def _labels(_context: click.Context, _option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    rows = csv.reader((" ".join(text.split()) for text in lists), skipinitialspace=True)
    return [cell for row in rows for cell in row if cell]


labels_option = click.option(
    "--labels",
    metavar="LABEL,...",
    multiple=True,
    callback=_labels,
    help="Every label that a vote may name. Any other vote abstains, and a tie goes to the first.",
)


def _encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is no text encoding; try utf-8, cp1252 or utf-16.") from None


def _character(words: dict[str, str]) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    def convert(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
        if value is not None and value not in words and (len(value) != 1 or value in "\r\n"):
            raise click.BadParameter(f"give one character, or {' or '.join(filter(str.isalpha, words))}.")
        return None if value is None else words.get(value, value)

    return convert


def _decimal(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value is not None and value not in _DECIMALS:
        raise click.BadParameter("give point or comma.")
    return value and _DECIMALS[value]


_OPTIONS = (
    click.option("--format", type=click.Choice(FORMATS), help="The file's format, if its name does not say."),
    click.option("--encoding", metavar="NAME", callback=_encoding, help="Such as utf-8 or cp1252."),
    click.option(
        "--delimiter",
        metavar="CHARACTER",
        callback=_character(_DELIMITERS),
        help="What separates cells: a character, tab, space (any run of blanks), or none for one column.",
    ),
    click.option(
        "--quote",
        metavar="CHARACTER",
        callback=_character({"none": ""}),
        help="What encloses a cell, or none.",
    ),
    click.option(
        "--header-line", metavar="N", type=click.IntRange(1), help="The line with the column names."
    ),
    click.option("--no-header", is_flag=True, help="There are no column names: give columns by number."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, if not the first with a table."),
    click.option(
        "--decimal", metavar="[point|comma]", callback=_decimal, help="The decimal mark; settles 1,234."
    ),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Settles 01/02/2024."),
    click.option("--missing", metavar="CELL", multiple=True, help="Read this cell, such as -999, as blank."),
)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reader's flags to a command, which gets them as one argument, `read_options`."""

    @functools.wraps(command)
    def with_read_options(*arguments: Any, no_header: bool, **options: Any) -> Any:
        given = {field.name: options.pop(field.name) for field in fields(ReadOptions)}
        if no_header and given["header_line"]:
            raise click.UsageError("Pass --no-header or --header-line, not both.")
        if given["quote"] in (" ", given["delimiter"] or " ") or given["delimiter"] == '"':
            raise click.UsageError("--quote must differ from the delimiter, and from a space.")
        if no_header:
            given["header_line"] = 0
        return command(*arguments, read_options=ReadOptions(**given), **options)

    decorated: Callable[..., Any] = with_read_options
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
