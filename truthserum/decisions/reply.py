"""One row's answers, as served and recorded.

None of these is frozen: a server makes six for each row, and frozen ones take three times as long to make.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any

import numpy as np
from uuid_utils import uuid7

from truthserum.arrays import Floats, Integers
from truthserum.decisions.batch import Decisions
from truthserum.features.rows import RowWarning
from truthserum.rules import Overturner, Policy, ucm


@dataclass
class VerdictAnswer:
    """The recommended label, with calibrated probabilities."""

    label: str
    probabilities: dict[str, float]


@dataclass
class MajorityAnswer:
    """The label with most votes. A tie goes to the higher mean probability, then to the first class."""

    label: str
    tie: bool


@dataclass
class SurprisinglyPopularAnswer:
    """`proposed` has the largest posterior minus prior; it becomes `label` where the guard allows."""

    label: str
    proposed: str
    prior: dict[str, float]
    posterior: dict[str, float]


@dataclass
class DmtsAnswer:
    """`proposed` is `runner_up` where `switch_probability` is above 0.5. A unanimous row has no runner-up."""

    label: str
    proposed: str
    switch_probability: float
    runner_up: str | None


@dataclass
class UcmAnswer:
    """On a `conflict`, `proposed` has the largest posterior plus neighbour share."""

    label: str
    proposed: str
    conflict: bool
    shares: dict[str, float]
    unknown: float


@dataclass
class Decision:
    """One row's answers. A part that does not apply is null."""

    id: str
    ref: str | None
    label: str
    confidence: float | None
    decided_by: Policy
    overturned: bool
    overturned_by: list[Overturner]
    verdict: VerdictAnswer | None
    majority: MajorityAnswer
    surprisingly_popular: SurprisinglyPopularAnswer
    dmts: DmtsAnswer | None
    ucm: UcmAnswer | None
    warnings: tuple[RowWarning, ...]


def spell_out(
    decisions: Decisions,
    classes: Sequence[str],
    *,
    refs: Iterable[str | None] | None = None,
    warnings: Iterable[tuple[RowWarning, ...]] | None = None,
) -> list[Decision]:
    """One Decision for each row, each with a new time-ordered id."""
    count, confidence, label = decisions.evidence.count, decisions.confidence, decisions.label
    answers = decisions.labels_by_policy
    overturns = np.not_equal(list(answers.values()), count.majority).T.tolist()
    return list(
        map(
            Decision,
            [str(uuid7()) for _ in range(len(decisions))],
            repeat(None) if refs is None else refs,
            named(label, classes),
            repeat(None) if confidence is None else confidence.tolist(),
            repeat(decisions.policy),
            (label != count.majority).tolist(),
            [list(compress(answers, row)) for row in overturns],
            _verdict_answers(decisions, classes),
            map(MajorityAnswer, named(count.majority, classes), count.tie.tolist()),
            _surprisingly_popular_answers(decisions, classes),
            _dmts_answers(decisions, classes),
            _ucm_answers(decisions, classes),
            repeat(()) if warnings is None else warnings,
        )
    )


def named(positions: Integers, classes: Sequence[str]) -> Any:
    """Lists of labels in the shape of `positions`, with None for -1: an abstention, nobody or Unknown."""
    names = [*classes, None]
    if positions.ndim == 1:
        return [names[position] for position in positions.tolist()]
    return np.array(names, dtype=object).take(positions).tolist()


def _by_class(values: Floats, classes: Sequence[str]) -> list[dict[str, float]]:
    return list(map(dict, map(zip, repeat(classes), values.tolist())))


def _verdict_answers(decisions: Decisions, classes: Sequence[str]) -> Iterable[VerdictAnswer | None]:
    if (verdict := decisions.verdict) is None:
        return repeat(None)
    return map(VerdictAnswer, named(verdict.label, classes), _by_class(verdict.probabilities, classes))


def _surprisingly_popular_answers(
    decisions: Decisions, classes: Sequence[str]
) -> Iterable[SurprisinglyPopularAnswer]:
    ruling, evidence = decisions.rulings["surprisingly_popular"], decisions.evidence
    return map(
        SurprisinglyPopularAnswer,
        named(ruling.label, classes),
        named(ruling.proposed, classes),
        _by_class(evidence.beliefs.prior, classes),
        _by_class(evidence.count.posterior, classes),
    )


def _dmts_answers(decisions: Decisions, classes: Sequence[str]) -> Iterable[DmtsAnswer | None]:
    if (probability := decisions.evidence.switch_probability) is None:
        return repeat(None)
    ruling = decisions.rulings["dmts"]
    return map(
        DmtsAnswer,
        named(ruling.label, classes),
        named(ruling.proposed, classes),
        probability.tolist(),
        named(decisions.evidence.count.runner_up, classes),
    )


def _ucm_answers(decisions: Decisions, classes: Sequence[str]) -> Iterable[UcmAnswer | None]:
    if (neighbours := decisions.evidence.neighbours) is None:
        return repeat(None)
    ruling = decisions.rulings["ucm"]
    return map(
        UcmAnswer,
        named(ruling.label, classes),
        named(ruling.proposed, classes),
        ucm.in_conflict(decisions.evidence.count).tolist(),
        _by_class(neighbours.shares[:, :-1], classes),
        neighbours.shares[:, -1].tolist(),
    )
