"""How decisions differ between groups of rows, such as the sexes or bands of age."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.frozen import FrozenModel
from truthserum.measures.figures import Estimate
from truthserum.measures.statistics import rate
from truthserum.parsing import CellError, Mark
from truthserum.parsing.labels import most_common
from truthserum.parsing.numbers import decimal_marks_shown, other_mark, read_number, unit_of
from truthserum.parsing.words import BLANKS, is_numeral, key_of, spelling_of

MAX_GROUPS = 20
"""The commonest values each get a group. The rest share one, and blanks have their own."""

MOST_UNBANDED = 12
"""A column with more distinct numbers than this is cut into bands."""

FEWEST_FOR_A_RATIO = 10
"""A smaller group's share is often 0 or 1 by chance, and would settle the ratio alone."""

BANDS = 5
NO_OUTCOME = -1

GroupKind = Literal["value", "band", "other", "blank"]
_Name = tuple[GroupKind, str]
_OTHER: _Name = ("other", "(other values)")
_BLANK: _Name = ("blank", "(blank)")


class LabelRates(FrozenModel):
    """One label in one group. A rate is None where the group has no row to measure it on."""

    share: Estimate  # of all rows, those given the label
    false_negative_rate: Estimate | None  # of the rows whose outcome is the label, those given another
    false_positive_rate: Estimate | None  # of the rows with another outcome, those given the label


class Group(FrozenModel):
    name: str
    kind: GroupKind
    rows: int
    outcomes: int  # the rows whose true label is known
    error: Estimate | None
    overturned: Estimate
    referred: Estimate
    labels: dict[str, LabelRates]


class ShareRatio(FrozenModel):
    """The lowest share of a label in any group over the highest: 1 where all groups get it equally often.

    Blanks are left out, and so are very small groups where two larger ones remain. The interval spans the
    ratios that the groups' own intervals allow.
    """

    ratio: Estimate
    lowest: str
    highest: str


class GroupComparison(FrozenModel):
    column: str
    groups: list[Group]
    share_ratios: dict[str, ShareRatio]  # for each label that the compared groups were given


def compare_groups(
    column: str,
    cells: Sequence[Any],
    *,
    classes: Sequence[str],
    labels: Integers,
    outcomes: Integers,
    overturned: Flags,
    referred: Flags,
    banded: bool = True,
    decimal: Mark | None = None,
    weights: Floats | None = None,
) -> GroupComparison:
    """Group some decisions by their `cells` in one column. Every array is (rows,).

    `labels` and `outcomes` are positions in `classes`. An outcome that is not known is NO_OUTCOME, and one
    that is no class is `len(classes)`. Without `banded`, numbers are codes and are never cut into bands.
    `weights` say how much each outcome counts in the error rates.
    """
    names, membership = divide(cells, banded=banded, decimal=decimal)
    groups, weights = [], np.ones(len(cells)) if weights is None else weights
    for position, (kind, name) in enumerate(names):
        rows = membership == position
        known = rows & (outcomes != NO_OUTCOME)
        weighed = known & (weights > 0)
        given, true, own = labels[weighed], outcomes[weighed], weights[weighed]
        group = Group(
            name=name,
            kind=kind,
            rows=int(rows.sum()),
            outcomes=int(known.sum()),
            error=_rate_if_any(given != true, own),
            overturned=rate(overturned[rows]),
            referred=rate(referred[rows]),
            labels=_label_rates(classes, labels[rows], given, true, own),
        )
        groups.append(group)
    large = [group for group in groups if group.kind != "blank" and group.rows >= FEWEST_FOR_A_RATIO]
    compared = large if len(large) > 1 else [group for group in groups if group.kind != "blank"] or groups
    ratios = {
        label: _share_ratio(compared, label)
        for label in classes
        if any(group.labels[label].share.value for group in compared)
    }
    return GroupComparison(column=column, groups=groups, share_ratios=ratios)


def _label_rates(
    classes: Sequence[str], labels: Integers, given: Integers, true: Integers, weights: Floats
) -> dict[str, LabelRates]:
    return {
        name: LabelRates(
            share=rate(labels == label),
            false_negative_rate=_rate_if_any(given[true == label] != label, weights[true == label]),
            false_positive_rate=_rate_if_any(given[true != label] == label, weights[true != label]),
        )
        for label, name in enumerate(classes)
    }


def _rate_if_any(hits: Flags, weights: Floats) -> Estimate | None:
    return rate(hits, weights=weights) if len(hits) else None


def _share_ratio(groups: Sequence[Group], label: str) -> ShareRatio:
    shares = [group.labels[label].share for group in groups]
    values, lows, highs = np.array([(found.value, found.low, found.high) for found in shares]).T
    ratio = Estimate(
        value=values.min() / values.max(),
        low=lows.min() / highs.max() if len(groups) > 1 else 1,
        high=min(highs.min() / lows.max(), 1),
    )
    return ShareRatio(ratio=ratio, lowest=groups[values.argmin()].name, highest=groups[values.argmax()].name)


def divide(
    cells: Sequence[Any], *, banded: bool = True, decimal: Mark | None = None
) -> tuple[list[_Name], Integers]:
    """The groups that have rows, in the order to show them, and each row's place among them."""
    codes: dict[str, int] = {}
    of_row = np.array([codes.setdefault(_spelling(cell), len(codes)) for cell in cells], dtype=np.int64)
    spellings, counts = list(codes), np.bincount(of_row)
    numbers = _numbers(spellings, decimal) if banded else None
    if numbers is not None and len(np.unique(numbers[~np.isnan(numbers)])) > MOST_UNBANDED:
        in_order, names = _bands(numbers, counts)
    else:
        in_order, names = _values(spellings, counts)
    in_order += [name for name in (_OTHER, _BLANK) if name in names]
    places = {name: place for place, name in enumerate(in_order)}
    return in_order, np.array([places[name] for name in names], dtype=np.int64)[of_row]


def _spelling(cell: object) -> str:
    try:
        return spelling_of(cell)
    except CellError:  # a list, say, which a caller may send in a column that the model does not read
        return _OTHER[1]


def _numbers(spellings: Sequence[str], decimal: Mark | None) -> Floats | None:
    """NaN for a blank. None unless all are quantities, which a code such as 01234 is not."""
    if any(len(text) > 1 and text.isdigit() and text.startswith("0") for text in spellings):
        return None
    decimal = decimal or ("," if decimal_marks_shown("\n".join(spellings)) == {","} else ".")
    try:
        return np.array(
            [read_number(text, decimal, other_mark(decimal), unit_of(text)) for text in spellings]
        )
    except CellError:
        return None


def _bands(numbers: Floats, counts: Integers) -> tuple[list[_Name], list[_Name]]:
    """Bands of about equal size, named by their lowest and highest number, and the band of each number."""
    present = ~np.isnan(numbers)
    fractions = np.arange(1, BANDS) / BANDS
    tops = np.quantile(numbers[present], fractions, weights=counts[present], method="inverted_cdf")
    # Where most rows hold the highest number, it would otherwise take all the others into its band.
    below_highest = np.unique(numbers[present])[-2]
    band_of = np.searchsorted(np.minimum(tops, below_highest), numbers)
    names: dict[int, _Name] = {}
    for band in np.unique(band_of[present]):
        inside = numbers[present & (band_of == band)]
        ends = dict.fromkeys(f"{end:.12g}" for end in (inside.min(), inside.max()))
        names[band] = ("band", " to ".join(ends))
    of_number = [names[band] if here else _BLANK for band, here in zip(band_of, present, strict=True)]
    return list(dict.fromkeys(names.values())), of_number


def _values(spellings: Sequence[str], counts: Integers) -> tuple[list[_Name], list[_Name]]:
    """The commonest values in their natural order, and the group of each spelling."""
    keys = [key_of(spelling) for spelling in spellings]
    by_key: dict[str, Counter[str]] = {}
    for key, spelling, count in zip(keys, spellings, counts, strict=True):
        if key not in BLANKS and spelling != _OTHER[1]:
            by_key.setdefault(key, Counter())[spelling] = int(count)
    kept = sorted(by_key, key=lambda key: (-by_key[key].total(), key))[:MAX_GROUPS]
    kept.sort(key=lambda key: (float(key) if is_numeral(key) else math.inf, key))
    names: dict[str, _Name] = {key: ("value", most_common(by_key[key])) for key in kept}
    return list(names.values()), [_BLANK if key in BLANKS else names.get(key, _OTHER) for key in keys]
