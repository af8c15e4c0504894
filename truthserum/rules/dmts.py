"""DMTS: Luo and Liu, "Machine truth serum" (Eq. 9, section 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.definition import Definition, GraphOutputs, named
from truthserum.rules.majority import ABSTAIN, NOBODY, Tally, ballots
from truthserum.rules.proposal import Proposal
from truthserum.rules.verdict import PROBABILITY_FLOOR

FIRES_ABOVE = 0.5


def majority_is_wrong(count: Tally, labels: Integers) -> Flags:
    """Eq. 9 and 15, (rows,): the target of the paper's switch."""
    return np.not_equal(count.majority, labels)


def backing(count: Tally) -> Floats:
    """(rows, voters): 1 for a voter that backed the runner-up, -1 for the majority, else 0."""
    for_runner_up = (count.votes == count.runner_up[:, None]) & (count.runner_up[:, None] != NOBODY)
    for_majority = count.votes == count.majority[:, None]
    sides: Floats = np.subtract(for_runner_up, for_majority, dtype=np.float32)
    return sides


def direction(count: Tally) -> Floats:
    """(rows, classes): 1 for the class that a switch would go to, and -1 for the one that it would leave."""
    both = ballots(np.column_stack([count.runner_up, count.majority]), count.counts.shape[1])
    sides: Floats = np.subtract(both[:, 0], both[:, 1], dtype=np.float32)
    return sides


def switch_inputs(count: Tally, probabilities: Floats) -> dict[str, Floats]:
    """What a switch may take besides the features, by the names that its graph takes them under.

    `lead`, (rows, 1), is the log-odds of the runner-up to the majority in the voters' mean probabilities.
    """
    towards = direction(count)
    mean = np.einsum("rvc,rv->rc", probabilities, count.votes != ABSTAIN) / np.maximum(count.cast, 1)[:, None]
    lead = (towards * np.log(mean + PROBABILITY_FLOOR)).sum(axis=1, keepdims=True, dtype=np.float32)
    return {"backing": backing(count), "direction": towards, "lead": lead}


def switch_probability(count: Tally, switch_output: Floats) -> Floats:
    """(rows,): the switch's output, or 0 on a unanimous row, which has nothing to switch to."""
    return np.where(count.runner_up == NOBODY, 0.0, switch_output.astype(np.float64))


def propose(count: Tally, switch_probability: Floats) -> Proposal:
    """Section 4.3: the runner-up where the switch fires."""
    fires = switch_probability > FIRES_ABOVE
    return Proposal(
        np.where(fires, count.runner_up, count.majority),
        np.where(fires, switch_probability - FIRES_ABOVE, 0.0),
    )


@dataclass
class DmtsAnswer:
    """`proposed` is `runner_up` where `switch_probability` is above 0.5. A unanimous row has no runner-up."""

    label: str
    proposed: str
    switch_probability: float
    runner_up: str | None


def _observe(count: Tally, graphs: GraphOutputs) -> Floats:
    # Most single rows are unanimous, and have nothing to switch to.
    if (count.runner_up == NOBODY).all():
        return np.zeros(len(count.votes))
    return switch_probability(count, graphs.run_own(switch_inputs(count, graphs.panel["probabilities"])))


def _evidence(count: Tally, probability: Floats) -> Floats:
    return ballots(count.runner_up[:, None], count.counts.shape[1])[:, 0] * probability[:, None]


def _details(count: Tally, probability: Floats, classes: Sequence[str]) -> list[Any]:
    return [probability, named(count.runner_up, classes)]


def _because(answer: DmtsAnswer) -> str:
    return f"its switch gave the runner-up {answer.switch_probability:.0%}"


DEFINITION = Definition(
    title="DMTS",
    observe=_observe,
    propose=propose,
    evidence=_evidence,
    answer=DmtsAnswer,
    details=_details,
    because=_because,
)
