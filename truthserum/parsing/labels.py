"""Which of some spellings are one class, and the order of the classes."""

from collections import Counter
from collections.abc import Mapping

from truthserum.parsing.words import BLANKS, PLACEHOLDERS, TRUTH, are_truth_values, is_numeral


def by_class(spellings: Mapping[str, Counter[str]]) -> list[Counter[str]]:
    """From how often each key comes in each spelling, the same for each class. Numbers come first."""
    keys = spellings.keys() - BLANKS
    meant = keys - PLACEHOLDERS
    if (len(meant) > 1 and all(map(is_numeral, meant))) or are_truth_values(meant):
        # Among numbers, or yes and no, NA is a gap. `None` and `unknown` may well be a third answer.
        keys -= {"na", "n.a", "."}
    if are_truth_values(keys):
        return [
            sum((spellings[key] for key in keys if TRUTH[key] is truth), Counter[str]())
            for truth in (False, True)
        ]
    in_order = sorted(keys, key=lambda key: (0, float(key), key) if is_numeral(key) else (1, 0, key))
    return [spellings[key] for key in in_order]


def most_common(spellings: Counter[str]) -> str:
    """A tie goes by the text, so that the order of rows does not count."""
    return min(spellings, key=lambda spelling: (-spellings[spelling], spelling))
