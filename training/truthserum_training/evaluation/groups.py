"""The groups of `evaluate --by`: measured from decisions, and shown as plain-text tables."""

import numpy as np

from truthserum.arrays import Integers
from truthserum.decisions.batch import Decisions
from truthserum.encoding.schema import Schema
from truthserum.measures.figures import Estimate, Figures
from truthserum.measures.groups import GroupComparison, compare_groups
from truthserum.parsing import shown
from truthserum.tables import Table
from truthserum_training.evaluation.measuring import UNSEEN
from truthserum_training.evaluation.tables import NOT_APPLICABLE, text_table
from truthserum_training.evaluation.wording import printable, with_interval

MOST_LABELS_LISTED = 10


class GroupedFigures(Figures):
    """What `evaluate --by --json` prints."""

    by: list[GroupComparison]


def measure_groups(
    decisions: Decisions, truth: Integers, *, table: Table, column: str, schema: Schema
) -> GroupComparison:
    """`truth` and `table` have a row for each decision."""
    name = table.resolve(column)
    categories = [table.find(known.name) for known in schema.columns if known.kind == "category"]
    return compare_groups(
        name,
        table.column(name).tolist(),
        classes=schema.classes,
        labels=decisions.label,
        outcomes=np.where(truth == UNSEEN, len(schema.classes), truth),
        overturned=decisions.label != decisions.evidence.count.majority,
        referred=decisions.referred,
        banded=name not in categories and name not in table.categorical,
        decimal=table.notation.decimal,
    )


def group_tables(comparison: GroupComparison) -> str:
    """One table of all decisions, and one for each of the labels that were given most often."""
    groups = comparison.groups
    header = [printable(comparison.column), "Rows", "Error", "Overturned", "Referred"]
    rows = [
        [printable(group.name), f"{group.rows:,}", *_cells(group.error, group.overturned, group.referred)]
        for group in groups
    ]
    shown_columns = len(header) if any(group.referred.value for group in groups) else -1
    overall = text_table(header[:shown_columns], [row[:shown_columns] for row in rows])
    parts = [f"By {shown(comparison.column)}, with 95% intervals:", overall]

    def times_given(label: str) -> float:
        return sum(group.rows * group.labels[label].share.value for group in groups)

    commonest = sorted(comparison.share_ratios, key=times_given, reverse=True)[:MOST_LABELS_LISTED]
    parts += [_label_table(comparison, label) for label in comparison.share_ratios if label in commonest]
    if unlisted := len(comparison.share_ratios) - len(commonest):
        parts.append(f"... and {unlisted} more labels, which --json lists.")
    return "\n\n".join(parts)


def _label_table(comparison: GroupComparison, label: str) -> str:
    rows = []
    for group in comparison.groups:
        rates = group.labels[label]
        cells = _cells(rates.share, rates.false_negative_rate, rates.false_positive_rate)
        rows.append([printable(group.name), *cells])
    header = [printable(comparison.column), f"Given {shown(label)}", "False negatives", "False positives"]
    found = comparison.share_ratios[label]
    return (
        f"{text_table(header, rows)}\n"
        f"The lowest share ({printable(found.lowest)}) over the highest ({printable(found.highest)}) "
        f"is {with_interval(found.ratio, '.2f')}."
    )


def _cells(*rates: Estimate | None) -> list[str]:
    return [NOT_APPLICABLE if rate is None else with_interval(rate, ".1%") for rate in rates]
