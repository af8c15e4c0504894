"""A decision's reasons: each input column's Shapley value in the verdict's log-odds of the label."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.decisions.batch import Decisions
from truthserum.decisions.reply import Reason, Reasons
from truthserum.encoding.schema import Schema
from truthserum.inference.graphs import PanelInput
from truthserum.inference.shapley import Walks, shapley_values

Owners = Mapping[str, Integers]
"""For each field of `PanelInput`, the position in the schema of the column behind each of a row's entries."""

_TINY = 1e-300


class Explainer:
    """Mixes encoded rows, so that a text is read once and all of a column's features move together."""

    def __init__(
        self, schema: Schema, decide: Callable[[PanelInput], Decisions], baseline: PanelInput, owners: Owners
    ) -> None:
        self._columns, self._classes = schema.names, schema.classes
        self._decide, self._baseline, self._owners = decide, baseline, owners
        self._of_baseline = decide(baseline)
        self._walks = Walks.planned(len(baseline), len(self._columns))

    def reasons(self, row: PanelInput, cells: Sequence[Any]) -> Reasons:
        """Of one row, with `cells` in the schema's order. It is run alone, so they are always the same."""
        label, log_odds, values = self._explain(row, self._walks)
        contributions = values.tolist()
        return Reasons(
            label=self._classes[label],
            log_odds=log_odds,
            baseline=float(_log_odds(self._of_baseline, label).mean()),
            reasons=[
                Reason(self._columns[column], cells[column], contributions[column])
                for column in np.argsort(-values, kind="stable").tolist()
            ],
        )

    def importance(self, rows: PanelInput, count: int) -> dict[str, float]:
        """Each column's mean absolute contribution, largest first, on `count` rows made of these rows' cells.

        Each cell comes from another row. Voters know their own training rows by heart, which would make
        every column seem to matter.
        """
        random = np.random.RandomState(0)
        sources = np.column_stack([random.permutation(count) % len(rows) for _ in self._columns])
        shuffled = PanelInput(
            **{
                name: entries[sources[:, self._owners[name]], np.arange(entries.shape[1])]
                for name, entries in vars(rows).items()
            }
        )
        # The fewest walks will do, since their errors average out over the rows.
        walks = Walks.planned(len(self._baseline), len(self._columns), steps=0)
        values = [self._explain(take_rows(shuffled, slice(at, at + 1)), walks)[2] for at in range(count)]
        means = np.abs(values).mean(axis=0).tolist()
        return dict(sorted(zip(self._columns, means, strict=True), key=lambda pair: -pair[1]))

    def _explain(self, row: PanelInput, walks: Walks) -> tuple[int, float, Floats]:
        decided = self._decide(row)
        label = int(decided.label[0])
        log_odds = float(_log_odds(decided, label)[0])
        values = shapley_values(
            lambda starts, own: _log_odds(self._decide(self._mixed(row, starts, own)), label),
            walks,
            differs=self._differs(row),
            of_baseline=_log_odds(self._of_baseline, label),
            of_row=log_odds,
        )
        return label, log_odds, values

    def _mixed(self, row: PanelInput, starts: Integers, own: Flags) -> PanelInput:
        mixed = {}
        for name, entries in vars(self._baseline).items():
            mask = np.expand_dims(own[:, self._owners[name]], tuple(range(2, entries.ndim)))
            mixed[name] = np.where(mask, getattr(row, name), entries[starts])
        return PanelInput(**mixed)

    def _differs(self, row: PanelInput) -> Flags:
        differs = np.zeros((len(self._baseline), len(self._columns)), dtype=np.bool_)
        for name, entries in vars(self._baseline).items():
            own = getattr(row, name)
            # A blank number is NaN, which differs from itself.
            start, entry, *_ = np.nonzero((entries != own) & ((entries == entries) | (own == own)))
            differs[start, self._owners[name][entry]] = True
        return differs


def _log_odds(decisions: Decisions, label: int) -> Floats:
    """(rows,): of `label` against all other classes together."""
    assert decisions.verdict is not None
    probabilities = decisions.verdict.probabilities
    # One less a probability near 1 would keep few digits.
    others = np.delete(probabilities, label, axis=1).sum(axis=1)
    log_odds: Floats = np.log(probabilities[:, label] + _TINY) - np.log(others + _TINY)
    return log_odds
