"""Why a decision came out as it did, from its record alone."""

from collections import Counter
from dataclasses import dataclass

from truthserum.decisions.record import Grounds
from truthserum.decisions.reply import Decision
from truthserum.rules import RULE_TITLES, RULES, Rule
from truthserum.rules.guard import UNGUARDED, Guard


@dataclass(frozen=True)
class GuardCheck:
    """A rule's proposal beside its guard's limits, which are null for a guard that is shut.

    `allowed` says that the proposal overturned the majority. `guarded` is false where no guard was fitted.
    """

    allowed: bool
    guarded: bool
    margin: float
    largest_margin: float | None
    strength: float
    smallest_strength: float | None


@dataclass(frozen=True)
class Contributions:
    """Parts that add up to `log_odds`: the verdict's log-odds of `label` against `against`."""

    label: str
    against: str
    log_odds: float
    voters: dict[str, float]
    rules: dict[Rule, float]
    bias: float


@dataclass(frozen=True)
class Neighbour:
    """A reference row's distance and pseudo-label, which is null for Unknown."""

    distance: float
    label: str | None


@dataclass
class Explanation:
    """Who voted how and expected what, what each guard allowed, and what moved the verdict."""

    summary: str
    votes: dict[str, str | None]
    beliefs: dict[str, float | None]
    guards: dict[Rule, GuardCheck]
    contributions: Contributions | None
    neighbours: list[Neighbour] | None


def explain(decision: Decision, grounds: Grounds) -> Explanation:
    """Name the recorded evidence, and sum it up in plain words."""
    contributions = _contributions(decision, grounds)
    checks = zip(grounds.guards.items(), grounds.margins, grounds.strengths, strict=True)
    return Explanation(
        summary=" ".join([_on_the_vote(decision, grounds), *_on_the_answer(decision, contributions)]),
        votes=dict(zip(grounds.voters, grounds.votes, strict=True)),
        beliefs=dict(zip(grounds.voters, grounds.beliefs, strict=True)),
        guards={
            rule: _check(guard, margin, strength, allowed=rule in decision.overturned_by)
            for (rule, guard), margin, strength in checks
        },
        contributions=contributions,
        neighbours=None
        if grounds.neighbour_distances is None or grounds.neighbour_labels is None
        else list(map(Neighbour, grounds.neighbour_distances, grounds.neighbour_labels)),
    )


def _check(guard: Guard, margin: float, strength: float, *, allowed: bool) -> GuardCheck:
    return GuardCheck(
        allowed=allowed,
        guarded=guard != UNGUARDED,
        margin=margin,
        largest_margin=None if guard.shut else guard.largest_margin,
        strength=strength,
        smallest_strength=None if guard.shut else guard.smallest_strength,
    )


def _contributions(decision: Decision, grounds: Grounds) -> Contributions | None:
    if decision.verdict is None or grounds.contributions is None or grounds.against is None:
        return None
    parts, voters = grounds.contributions, len(grounds.voters)
    return Contributions(
        label=decision.verdict.label,
        against=grounds.against,
        log_odds=sum(parts),
        voters=dict(zip(grounds.voters, parts[:voters], strict=True)),
        rules=dict(zip(RULES, parts[voters:-1], strict=True)),
        bias=parts[-1],
    )


def _on_the_vote(decision: Decision, grounds: Grounds) -> str:
    votes = Counter(vote for vote in grounds.votes if vote is not None)
    if not votes:
        return "Nobody voted."
    majority = decision.majority
    tie = ", which won a tie" if majority.tie else ""
    return f"{votes[majority.label]} of {votes.total()} voters chose '{majority.label}'{tie}."


def _on_the_answer(decision: Decision, contributions: Contributions | None) -> list[str]:
    chance = "" if decision.confidence is None else f" (probability {decision.confidence:.0%})"
    decider = RULE_TITLES[decision.decided_by]
    if not decision.overturned:
        sentences = [f"The decision is '{decision.label}'{chance}."]
    else:
        reason = _reason(decision, decision.decided_by, contributions)
        sentences = [f"{decider} overturned that to '{decision.label}'{chance}: {reason}."]
    for rule in decision.overturned_by:
        if rule != decision.decided_by:
            label = getattr(decision, rule).label
            stance = "agreed on" if label == decision.label else "would have chosen"
            sentences.append(
                f"{RULE_TITLES[rule]} {stance} '{label}': {_reason(decision, rule, contributions)}."
            )
    return sentences


def _reason(decision: Decision, rule: str, contributions: Contributions | None) -> str:
    """Why `rule`, which overturned the majority, did so."""
    if rule == "verdict" and contributions is not None:
        sources = [
            *contributions.voters.items(),
            *((f"the {name} evidence", part) for name, part in contributions.rules.items()),
            ("the class bias", contributions.bias),
        ]
        strongest = [name for name, part in sorted(sources, key=lambda source: -source[1])[:2] if part > 0]
        return f"{' and '.join(strongest) or 'the order of the classes'} counted most for it"
    if rule == "dmts" and decision.dmts is not None:
        return f"its switch gave the runner-up {decision.dmts.switch_probability:.0%}"
    if rule == "ucm" and decision.ucm is not None:
        share = decision.ucm.shares[decision.ucm.label]
        return f"it holds {share:.0%} of the weight of the nearest reference rows"
    answer = decision.surprisingly_popular
    got, expected = answer.posterior[answer.label], answer.prior[answer.label]
    return f"it got {got:.0%} of the votes where the voters expected {expected:.0%}"
