"""Weka's format, which declares its columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import arff

from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.tables.batches import check_width, distinct_names, in_batches, table_of
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table

# The library's own messages fail on a value with a percent sign.
_CAUSES = {
    arff.BadDataFormat: "does not have one value for each attribute",
    arff.BadNominalValue: "has a value that its attribute does not declare",
    arff.BadNumericalValue: "has a word where its attribute is numeric",
    arff.BadAttributeName: "declares an attribute for the second time",
    arff.BadAttributeType: "declares a type that is not numeric, string, date or a list",
}
# The library has no dates, and cuts the fraction off an `integer`, which Weka keeps.
_LAST_TYPE = re.compile(r"""(?i)^(@attribute +(?:'[^']*'|"[^"]*"|\S+) +)(?:(integer)|date\b(.*))$""")
_QUOTED = r"""(?<![^\s,{])(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_COMMENT = re.compile(rf"({_QUOTED})|(?<=[\s,])%.*")
_BLANKS_BETWEEN_VALUES = re.compile(rf"({_QUOTED})|(?<=[^\s,])\s++(?=[^\s,])")
_WEIGHT = re.compile(r"(?<=[,\s}])\{\s*([\d.eE+-]+)\s*\}$")
# Weka's dates follow Java's SimpleDateFormat.
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "EEEE": "%A",
    "EEE": "%a",
    "XXX": "%z",
    "X": "%z",
    "Z": "%z",
    "%": "%%",
}
_DATE_FIELD = re.compile("'([^']*)'|" + "|".join(_DATE_FIELDS))


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    number, line = 0, ""
    patterns: list[str | None] = []

    def lines() -> Iterator[str]:
        nonlocal number, line
        for line in source.lines(options.encoding):
            number += 1
            text = (_COMMENT.sub(lambda found: found[1] or "", line) if "%" in line else line).strip()
            if text.lower().startswith("@attribute"):
                patterns.append(_date_pattern(text.replace("\t", " ")))
            if text.startswith("@"):
                yield _declaration(text)
            else:
                yield _with_commas(_without_weight(text, source))

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        check_width(len(content["attributes"]), source)
        names = distinct_names([name for name, _ in content["attributes"]])
        declared = zip(names, content["attributes"], strict=True)
        categorical = frozenset(name for name, (_, kind) in declared if isinstance(kind, list))
        dates = {name: pattern for name, pattern in zip(names, patterns, strict=True) if pattern}
        for batch in in_batches(((number, row) for row in content["data"]), len(names)):
            yield replace(table_of(names, batch), categorical=categorical, date_patterns=dates)
    except InputError:
        raise
    except (arff.ArffException, ValueError, OverflowError) as error:
        cause = _CAUSES.get(type(error), "is not well-formed ARFF")
        raise InputError(
            f"Line {number} of {source.name} {cause}; fix the line: {shown(line.strip())}"
        ) from error


def _declaration(line: str) -> str:
    return _LAST_TYPE.sub(
        lambda found: found[1] + ("numeric" if found[2] else "string"), line.replace("\t", " ")
    )


def _without_weight(line: str, source: TableSource) -> str:
    """A row may end in its weight, such as {5}, which the library does not read."""
    if not line.endswith("}") or not (weight := _WEIGHT.search(line)):
        return line
    notice = f"The rows of {source.name} have weights, which are not used: each row counts once."
    if float(weight[1]) != 1 and notice not in source.notices:
        source.notices.append(notice)
    return line[: weight.start()].rstrip().removesuffix(",")


def _with_commas(line: str) -> str:
    """Weka takes blanks between values as it takes commas, and the library does not."""
    if line.startswith(("{", "%")):
        return line
    return _BLANKS_BETWEEN_VALUES.sub(lambda found: found[1] or ",", line)


def _date_pattern(declaration: str) -> str | None:
    """For `strptime`, if the attribute is a date with a format."""
    if not (found := _LAST_TYPE.match(declaration)) or not (declared := (found[3] or "").strip()):
        return None
    if declared[0] in "'\"":
        declared = declared[1:-1].replace("\\'", "'")
    return _DATE_FIELD.sub(lambda field: _DATE_FIELDS.get(field[0], field[1]), declared)
