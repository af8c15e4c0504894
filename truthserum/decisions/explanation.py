"""Why a decision came out as it did, from its record alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from truthserum.decisions.record import Grounds
from truthserum.decisions.reply import Decision
from truthserum.rules import RULE_TITLES, RULES, Rule
from truthserum.rules.guard import UNGUARDED, Guard

_PARTS_NAMED = 2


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
    """Parts that add up to `log_odds`: the verdict's log-odds of `label` against `against`.

    `bias` is the head start that training gave `label`. `costs` is the objective's part: without it, the rest
    add up to the log-odds of the two probabilities.
    """

    label: str
    against: str
    log_odds: float
    voters: dict[str, float]
    rules: dict[Rule, float]
    bias: float
    costs: float = 0.0


@dataclass(frozen=True)
class Neighbour:
    """A reference row's distance and pseudo-label, which is null for Unknown."""

    distance: float
    label: str | None


@dataclass(kw_only=True)
class Explanation:
    """Who voted how and expected what, what each guard allowed, and what moved the verdict."""

    summary: str
    votes: dict[str, str | None]
    probabilities: dict[str, dict[str, float] | None] | None = None
    beliefs: dict[str, float | None]
    guards: dict[Rule, GuardCheck]
    contributions: Contributions | None
    neighbours: list[Neighbour] | None


def explain(decision: Decision, grounds: Grounds) -> Explanation:
    """Name the recorded evidence, and sum it up in plain words."""
    contributions = _contributions(decision, grounds)
    checks = zip(grounds.guards.items(), grounds.margins, grounds.strengths, strict=True)
    return Explanation(
        summary=" ".join(
            [_on_the_vote(decision, grounds), *_on_the_answer(decision, grounds, contributions)]
        ),
        votes=dict(zip(grounds.voters, grounds.votes, strict=True)),
        probabilities=_probabilities(decision, grounds),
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


def _probabilities(decision: Decision, grounds: Grounds) -> dict[str, dict[str, float] | None] | None:
    if grounds.probabilities is None:
        return None
    classes = list(decision.surprisingly_popular.posterior)
    return {
        voter: None if vote is None else dict(zip(classes, own, strict=True))
        for voter, vote, own in zip(grounds.voters, grounds.votes, grounds.probabilities, strict=True)
    }


def _contributions(decision: Decision, grounds: Grounds) -> Contributions | None:
    if decision.verdict is None or (account := grounds.account) is None:
        return None
    return Contributions(
        label=decision.verdict.label,
        against=account.against,
        log_odds=sum([*account.voters, *account.rules.values(), account.bias, account.costs]),
        voters=dict(zip(grounds.voters, account.voters, strict=True)),
        rules=account.rules,
        bias=account.bias,
        costs=account.costs,
    )


def _on_the_vote(decision: Decision, grounds: Grounds) -> str:
    votes = Counter(vote for vote in grounds.votes if vote is not None)
    if not votes:
        return "Nobody voted."
    majority = decision.majority
    tie = ", which won a tie" if majority.tie else ""
    return f"{votes[majority.label]} of {votes.total()} voters chose '{majority.label}'{tie}."


def _on_the_answer(decision: Decision, grounds: Grounds, contributions: Contributions | None) -> list[str]:
    def because(rule: str) -> str:
        if rule == "verdict" and contributions is not None:
            return _what_counted(contributions, dict(zip(grounds.voters, grounds.votes, strict=True)))
        return RULES[rule].because(getattr(decision, rule))

    chance = "" if decision.confidence is None else f" (probability {decision.confidence:.0%})"
    decider = decision.decided_by
    if not decision.overturned:
        sentences = [f"The decision is '{decision.label}'{chance}."]
    else:
        overturn = f"{RULE_TITLES[decider]} overturned that to '{decision.label}'{chance}"
        sentences = [f"{overturn}: {because(decider)}."]
    if decider == "verdict":
        sentences += _on_the_costs(decision, contributions)
    for rule in decision.overturned_by:
        if rule != decider:
            label = getattr(decision, rule).label
            stance = "agreed on" if label == decision.label else "would have chosen"
            sentences.append(f"{RULE_TITLES[rule]} {stance} '{label}': {because(rule)}.")
    if decision.referred:
        sentences.append("The decision is not sure enough to stand alone, and is referred to a person.")
    return sentences


def _on_the_costs(decision: Decision, contributions: Contributions | None) -> list[str]:
    """Only an objective's costs make the verdict choose a class that is not the likeliest."""
    if decision.verdict is None or contributions is None or not contributions.costs:
        return []
    if (probabilities := decision.verdict.probabilities) is None:
        return []
    likeliest = max(probabilities, key=probabilities.__getitem__)
    if probabilities[likeliest] == probabilities[decision.label]:
        return []
    return [
        f"Although '{likeliest}' is likelier, deciding '{decision.label}' is expected to cost less "
        "by the model's objective."
    ]


def _what_counted(contributions: Contributions, votes: Mapping[str, str | None]) -> str:
    """The largest parts for the verdict's label, each with the number that the table of them shows.

    The verdict weighs probabilities, so a voter that chose otherwise can count for the label. Naming it would
    read as if it had voted so.
    """
    label, rules = contributions.label, contributions.rules
    parts: list[tuple[str | None, float]] = [
        *(
            (f"the vote of {voter}" if votes[voter] == label else None, part)
            for voter, part in contributions.voters.items()
        ),
        *((f"the evidence of {RULE_TITLES[rule].replace('The ', 'the ')}", rules[rule]) for rule in rules),
        (f"the head start that training gave '{label}'", contributions.bias),
        ("the costs of mistakes", contributions.costs),
    ]
    largest = sorted(parts, key=lambda named: -named[1])[:_PARTS_NAMED]
    shown = [(name, f"{part:+.2f}") for name, part in largest if round(part, 2) > 0]
    clauses = [f"{name} ({number})" for name, number in shown if name]
    if unnamed := [number for name, number in shown if not name]:
        voters = "a voter" if len(unnamed) == 1 else "voters"
        clause = f"the probabilities of {voters} that chose otherwise ({', '.join(unnamed)})"
        clauses.insert(len(clauses) if shown[0][0] else 0, clause)
    return f"{' and '.join(clauses)} counted most for it" if clauses else "the evidence was all but even"
