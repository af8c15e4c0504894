"""Which outcomes can stand for which decisions.

Decisions fall into strata whose members were equally likely to get an outcome, and each outcome is weighted
by its stratum's size (post-stratification). Referred decisions are always apart from the others. Either part
is divided further wherever the rate of outcomes plainly differs: by label, by dissent or by time.

Outcomes that the review queue drew are a random sample. Those that were merely reported may be selective, so
they stand for themselves alone once there are enough drawn ones, or where they are plainly not typical.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.groups import NO_OUTCOME
from truthserum.measures.objective import Objective
from truthserum.measures.scores import Truth
from truthserum.measures.shares import Stratum
from truthserum.parsing import counted, listed
from truthserum_service.audit.scoring.biases import PLAIN, Biases, bias_in_tally, contrasts
from truthserum_service.audit.scoring.tallies import Case

MOST_UNKNOWN = 0.05
"""Up to this share of the decisions may have no outcome to stand for them. It widens the interval."""

MOST_PENDING = 0.2
"""The same, with those that only await an outcome: they are of another time, or a reviewer skipped them."""

FEWEST_DRAWN = 10

_SPOT_CHECK = "Label some of them on the review page."
_BIASED = "The reported outcomes are no random sample: {}. Label some spot checks on the review page."

_Division = Literal["referral", "label", "dissent", "time"]


class _Part(NamedTuple):
    rows: Integers
    division: _Division  # the last one that set it apart


class Sample:
    """A tally's outcomes as a sample of its decisions. Each array has an entry for each case.

    `biases` are known already. A period or a group may be too small to show those of its whole span.
    """

    def __init__(self, tally: Iterable[tuple[Case, int]], classes: Sequence[str], biases: Biases) -> None:
        self.cases, counts = zip(*tally, strict=True)
        self.classes, self.biases = classes, dict(biases)
        starts, labels, dissent, referred, outcomes, drawn = zip(*self.cases, strict=True)
        positions = positions_of(classes)
        self._starts: list[datetime] = sorted(set(starts))
        places = {start: place for place, start in enumerate(self._starts)}
        self.counts: Integers = np.array(counts)
        self.labels: Integers = np.array([positions[label] for label in labels])
        self.outcomes: Integers = np.array([positions[label] for label in outcomes])
        self.referred: Flags = np.array(referred, dtype=bool)
        self.known: Flags = self.outcomes != NO_OUTCOME
        self._time = np.array([places[start] for start in starts])
        self._dissent = np.array([one is not None for one in dissent], dtype=np.int64)
        self._drawn = np.array(drawn)
        self._reported = self.known & ~self._drawn

        self.weights: Floats = self.known.astype(np.float64)
        """How many decisions each of a case's outcomes stands for."""
        self.assumed = 0
        """The decisions with no outcome for which reported ones stand, and are taken to be typical."""
        self.outcomes_until: datetime | None = None
        """The start of the newest decisions, if no outcome stands for them."""
        self._unknown, self._pending = np.zeros(len(counts)), np.zeros(len(counts))
        self._reasons: Counter[str] = Counter()
        self._strata: list[tuple[Integers, Integers]] = []
        for part in (self.referred, ~self.referred):
            self._weigh(_Part(np.flatnonzero(part), "referral"))

    @property
    def reason(self) -> str | None:
        """Why the outcomes cannot stand for all of the decisions, and what to do. None if they can."""
        if not self.known.any():
            return f"None of these decisions has an outcome. {_SPOT_CHECK}"
        return None if self.covers(np.zeros_like(self.labels), 1)[0] else self._reasons.most_common(1)[0][0]

    def covers(self, parts: Integers, size: int) -> Flags:
        """(size,): whether the outcomes can stand for the decisions of each part."""
        decisions, known, unknown, pending = (
            np.bincount(parts, amounts, size)
            for amounts in (self.counts, self.counts * self.known, self._unknown, self._pending)
        )
        return (
            (known > 0)
            & (unknown <= MOST_UNKNOWN * decisions)
            & (unknown + pending <= MOST_PENDING * decisions)
        )

    def unknown_share(self, among: Flags | slice = slice(None)) -> float:
        """Of these cases' decisions, the share for which no outcome stands."""
        return float((self._unknown + self._pending)[among].sum() / self.counts[among].sum())

    def truth(self, objective: Objective) -> Truth:
        """Of the `known` cases."""
        weights = self.weights[self.known]
        return Truth(
            labels=self.outcomes[self.known],
            classes=self.classes,
            objective=objective,
            counts=self.counts[self.known],
            weights=weights / weights.min(initial=np.inf),
        )

    def strata(self, scale: float = 1) -> list[Stratum]:
        """With the served label as the prediction. Each tallied decision is one of `scale` that were made."""
        alone = np.flatnonzero(self.weights == 1)
        strata, classes = [], len(self.classes)
        for rows, checked in [(alone, alone), *self._strata]:
            if len(checked):
                pairs, pair = np.unique(
                    self.labels[checked] * classes + self.outcomes[checked], return_inverse=True
                )
                given = np.bincount(self.labels[rows], self.counts[rows], classes)
                stratum = Stratum(
                    items=round(scale * self.weights[checked] @ self.counts[checked]),
                    mean_prediction=given / given.sum(),
                    predictions=np.eye(classes)[pairs // classes],
                    truth=np.eye(classes)[pairs % classes],
                    counts=np.bincount(pair, self.counts[checked]).astype(np.int64),
                )
                strata.append(stratum)
        return strata

    def _weigh(self, whole: _Part) -> None:
        rows = whole.rows
        if self.known[rows].all():
            return
        drawn, reported = self._count(rows, self._drawn), self._count(rows, self._reported)
        answered, referred = self._count(rows, self._drawn & self.known), bool(self.referred[rows[0]])
        if bias := self.biases.get(referred) or self._bias(rows):
            self.biases[referred] = bias
        enough = answered >= reported or answered >= max(FEWEST_DRAWN, (1 - MOST_PENDING) * drawn)
        if not bias and not enough:
            self._take_as_typical(whole)
            return
        for part in self._divided(whole, ~self._reported, self._drawn):
            has_reports = self._reported[part.rows].any()
            if has_reports and not bias and not (self._drawn & self.known)[part.rows].any():
                self._take_as_typical(part)
            else:
                rest = part._replace(rows=part.rows[~self._reported[part.rows]])
                self._add_stratum(rest, self._drawn, bias if has_reports else None)

    def _take_as_typical(self, whole: _Part) -> None:
        for part in self._divided(whole, np.ones_like(self.known), self.known):
            self._add_stratum(part, self.known)
            if self.known[part.rows].any():
                self.assumed += self._count(part.rows, ~self.known)

    def _add_stratum(self, part: _Part, sampled: Flags, bias: str | None = None) -> None:
        rows, size = part.rows, int(self.counts[part.rows].sum())
        checked, skipped = rows[(sampled & self.known)[rows]], rows[(sampled & ~self.known)[rows]]
        if not len(checked):
            awaited = part.division == "time" and not bias
            (self._pending if awaited else self._unknown)[rows] = self.counts[rows]
            if size:
                self._reasons[_BIASED.format(bias) if bias else self._lacking(part)] += size
            if size and awaited and self._time[rows].max() == self._time.max():
                start = self._starts[self._time[rows].min()]
                self.outcomes_until = min(start, self.outcomes_until or start)
            return
        self.weights[checked] = weight = size / self._count(rows, sampled)
        if weight > 1:
            self._strata.append((rows, checked))
        if len(skipped):
            self._pending[skipped] = weight * self.counts[skipped]
            reason = "Reviewers skipped many decisions, which may be the hard ones. Label those too."
            self._reasons[reason] += round(self._pending[skipped].sum())

    def _divided(self, whole: _Part, among: Flags, sampled: Flags) -> Iterator[_Part]:
        """Parts within which no division shows that the `sampled` cases are a larger share of `among`."""
        waiting, sizes, hits = [whole], self.counts * among, self.counts * sampled
        while waiting:
            rows = (part := waiting.pop()).rows
            if hits[rows].sum() in (0, sizes[rows].sum()):
                yield part
                continue
            keys: dict[_Division, Integers] = {
                "label": self.labels,
                "dissent": self._dissent,
                "time": self._time,
            }
            found = {
                division: contrasts(key[rows], sizes[rows], hits[rows], ordered=division == "time")
                for division, key in keys.items()
            }
            division = max(found, key=lambda division: found[division].max())
            key, value = keys[division][rows], found[division].argmax()
            if found[division][value] < PLAIN:
                yield part
            else:
                side = key <= value if division == "time" else key == value
                waiting += [_Part(rows[side], division), _Part(rows[~side], division)]

    def _bias(self, rows: Integers) -> str | None:
        """A time whose outcomes are all in would hide a bias among those that come first."""
        lacking, made = (
            np.bincount(self._time[rows], own[rows]) for own in (self.counts * ~self.known, self.counts)
        )
        rows = rows[(lacking > MOST_UNKNOWN * made)[self._time[rows]]]
        return bias_in_tally(
            self.labels[rows], self.outcomes[rows], self._drawn[rows], self.counts[rows], self.classes
        )

    def _lacking(self, part: _Part) -> str:
        rows = part.rows
        kind = "referred " if self.referred[rows[0]] else "unreferred " if self.referred.any() else ""
        lacking = f"No outcome stands for {counted(int(self.counts[rows].sum()), f'{kind}decision')}"
        if part.division == "time":
            start = self._starts[self._time[rows].min()]
            following = self._starts[self._time[rows].max() + 1 :]
            until = f"until {following[0]:%Y-%m-%d %H:%M}" if following else "on"
            return (
                f"{lacking} made from {start:%Y-%m-%d %H:%M} {until} (UTC). "
                "Label some of them on the review page, or leave that time out."
            )
        if part.division == "label":
            lacking += f" with the label {listed([self.classes[at] for at in np.unique(self.labels[rows])])}"
        elif part.division == "dissent":
            lacking += f" that {'something' if self._dissent[rows[0]] else 'nothing'} overturned"
        return f"{lacking}. {_SPOT_CHECK}"

    def _count(self, rows: Integers, chosen: Flags) -> int:
        return int(self.counts[rows] @ chosen[rows])


def positions_of(classes: Sequence[str]) -> dict[str | None, int]:
    positions: dict[str | None, int] = {label: position for position, label in enumerate(classes)}
    return positions | {None: NO_OUTCOME}
