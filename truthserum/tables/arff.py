"""Weka's format, which declares its columns."""

import re
from collections.abc import Iterator, Sequence

import arff

from truthserum.cells import shown
from truthserum.errors import InputError
from truthserum.tables.batches import check_width, distinct_names, in_batches, table_of
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import Source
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
_LAST_TYPE = re.compile(r"""(?i)^(@attribute +(?:'[^']*'|"[^"]*"|\S+) +)(?:(integer)|date\b.*)$""")


def read(source: Source, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    number, line = 0, ""

    def lines() -> Iterator[str]:
        nonlocal number, line
        for line in source.lines(options.encoding):
            number += 1
            yield _declaration(line) if line.lstrip().startswith("@") else line

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        check_width(len(content["attributes"]), source)
        names = distinct_names([name for name, _ in content["attributes"]])
        declared = zip(names, content["attributes"], strict=True)
        categorical = frozenset(name for name, (_, kind) in declared if isinstance(kind, list))
        for batch in in_batches(((number, row) for row in content["data"]), len(names)):
            yield table_of(names, batch, categorical=categorical)
    except InputError:
        raise
    except (arff.ArffException, ValueError, OverflowError) as error:
        cause = _CAUSES.get(type(error), "is not well-formed ARFF")
        raise InputError(
            f"Line {number} of {source.name} {cause}; mend the line: {shown(line.strip())}"
        ) from error


def _declaration(line: str) -> str:
    line = line.strip().replace("\t", " ")
    return _LAST_TYPE.sub(lambda found: found[1] + ("numeric" if found[2] else "string"), line)
