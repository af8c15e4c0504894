"""What is recorded beside a decision, so that it can be explained without its bundle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.decisions import batch
from truthserum.decisions.batch import Decisions
from truthserum.decisions.reply import Decision
from truthserum.rules import FORMAT_1_RULES, Rule
from truthserum.rules.definition import named
from truthserum.rules.guard import Guard

_DECIMALS = 10
"""Finer than the graphs compute, and it keeps records short."""

_PROBABILITY_DECIMALS = 4


@dataclass
class Account:
    """The parts of the verdict's lead over the class `against`."""

    against: str
    voters: list[float]  # in the order of `Grounds.voters`
    rules: dict[Rule, float]
    bias: float
    costs: float


@dataclass(kw_only=True)
class Grounds:
    """The evidence behind one decision, in parallel lists: it is written far more often than read."""

    voters: Sequence[str]
    votes: list[str | None]
    probabilities: list[list[float]] | None  # for each voter and class; format 1 did not record them
    beliefs: list[float | None]
    guards: Mapping[Rule, Guard]
    margins: list[float]  # in the order of `guards`
    strengths: list[float]
    account: Account | None
    neighbour_distances: list[float] | None
    neighbour_labels: list[str | None] | None


Answers = Iterator[tuple[Decision, Grounds]]
"""Each row's decision, and the grounds that explain it."""


def grounds_of(
    decisions: Decisions,
    classes: Sequence[str],
    *,
    voters: Iterable[Sequence[str]],
    guards: Mapping[Rule, Guard],
    account: batch.Account | None = None,
) -> list[Grounds]:
    """The grounds of each row. `voters` gives the voters' names for each row in turn."""
    evidence, verdict = decisions.evidence, decisions.verdict
    rulings = [decisions.rulings[rule] for rule in guards]
    neighbours, nothing = evidence.findings.get("ucm"), repeat(None)
    fields: dict[str, Iterable[Any]] = {
        "voters": voters,
        "votes": named(evidence.count.votes, classes),
        # Voters that only state beliefs have no probabilities.
        "probabilities": nothing
        if verdict is None
        else _rounded(evidence.probabilities, _PROBABILITY_DECIMALS),
        "beliefs": _with_none_for_nan(evidence.beliefs.agreement.round(_DECIMALS)),
        "guards": repeat(guards),
        "margins": np.array([ruling.margin for ruling in rulings]).T.tolist(),
        "strengths": np.array([ruling.strength for ruling in rulings]).T.tolist(),
        "account": nothing if account is None else _accounts(account, classes),
        "neighbour_distances": nothing if neighbours is None else _rounded(neighbours.distances),
        "neighbour_labels": nothing if neighbours is None else named(neighbours.labels, classes),
    }
    return [Grounds(**dict(zip(fields, row, strict=True))) for row in zip(*fields.values(), strict=False)]


def upgraded_grounds(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The JSON of `Grounds`, from that of any format. Format 1 has one list of contributions."""
    if "account" in stored:
        return stored
    account, parts = None, stored["contributions"]
    if parts is not None:
        voters = len(stored["voters"])
        account = {
            "against": stored["against"],
            "voters": parts[:voters],
            "rules": dict(zip(FORMAT_1_RULES, parts[voters:-1], strict=True)),
            "bias": parts[-1],
            "costs": 0.0,
        }
    return {**stored, "probabilities": None, "account": account}


def _accounts(verdict: batch.Account, classes: Sequence[str]) -> list[Account]:
    first_rule = -len(verdict.rules) - 1
    rows = zip(
        named(verdict.against, classes),
        _rounded(verdict.contributions),
        _rounded(verdict.of_costs),
        strict=True,
    )
    return [
        Account(
            against=against,
            voters=parts[:first_rule],
            rules=dict(zip(verdict.rules, parts[first_rule:-1], strict=True)),
            bias=parts[-1],
            costs=of_costs,
        )
        for against, parts, of_costs in rows
    ]


def _rounded(values: Floats, decimals: int = _DECIMALS) -> Any:
    return values.astype(np.float64).round(decimals).tolist()


def _with_none_for_nan(values: Floats) -> Any:
    missing = np.isnan(values)
    return (np.where(missing, np.array(None), values) if missing.any() else values).tolist()
