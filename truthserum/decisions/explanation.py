"""Why a decision came out as it did, from its record alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from truthserum.decisions.calls import Asking
from truthserum.decisions.record import RecordedEvidence
from truthserum.decisions.reply import Decision
from truthserum.encoding.rows import REFERRING_CODES
from truthserum.parsing import listed
from truthserum.rules import RULE_TITLES, RULES, Rule
from truthserum.rules.guard import UNGUARDED, Guard

_PARTS_NAMED = 2
_COLUMNS_NAMED = 3
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class GuardCheck:
    """A rule's proposal beside its guard's limits, which are null for a rule that is disabled.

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

    `bias` is what `label` gets before any vote counts. `costs` is the objective's part: without it, the rest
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


def explain(decision: Decision, evidence: RecordedEvidence, asking: Asking | None = None) -> Explanation:
    """Name the recorded evidence, and sum it up in plain words."""
    votes, contributions = _by_voter(evidence, evidence.votes), _contributions(decision, evidence)
    checks = zip(evidence.guards.items(), evidence.margins, evidence.strengths, strict=True)
    distances, labels = (evidence.findings.get(f"neighbour_{part}") for part in ("distances", "labels"))
    if any(vote is not None for vote in votes.values()):
        sentences = [_on_the_vote(decision, votes), *_on_the_answer(decision, votes, contributions)]
        if decision.referred:
            sentences.append(_on_the_referral(decision, evidence.refer_below, asking))
    else:
        referred = ", and the decision is referred to a person" if decision.referred else ""
        sentences = [f"Nobody voted. So '{decision.label}' is only a default{referred}."]
    return Explanation(
        summary=" ".join(sentences),
        votes=votes,
        probabilities=_probabilities(evidence),
        beliefs=_by_voter(evidence, evidence.findings.get("beliefs") or [None] * len(evidence.voters)),
        guards={
            rule: _check(guard, margin, strength, allowed=rule in decision.overturned_by)
            for (rule, guard), margin, strength in checks
        },
        contributions=contributions,
        neighbours=None if distances is None or labels is None else list(map(Neighbour, distances, labels)),
    )


def _by_voter(evidence: RecordedEvidence, parts: Sequence[_Part]) -> dict[str, _Part]:
    return {voter: part for voter, part in zip(evidence.voters, parts, strict=True) if voter is not None}


def _check(guard: Guard, margin: float, strength: float, *, allowed: bool) -> GuardCheck:
    return GuardCheck(
        allowed=allowed,
        guarded=guard != UNGUARDED,
        margin=margin,
        largest_margin=None if guard.disabled else guard.largest_margin,
        strength=strength,
        smallest_strength=None if guard.disabled else guard.smallest_strength,
    )


def _probabilities(evidence: RecordedEvidence) -> dict[str, dict[str, float] | None] | None:
    if evidence.probabilities is None:
        return None
    by_class = [
        None if vote is None else dict(zip(evidence.classes, own, strict=True))
        for vote, own in zip(evidence.votes, evidence.probabilities, strict=True)
    ]
    return _by_voter(evidence, by_class)


def _contributions(decision: Decision, evidence: RecordedEvidence) -> Contributions | None:
    if decision.verdict is None or evidence.against is None or (parts := evidence.contributions) is None:
        return None
    voters = len(evidence.voters)
    return Contributions(
        label=decision.verdict.label,
        against=evidence.against,
        log_odds=sum([*parts, evidence.of_costs]),
        voters=_by_voter(evidence, parts[:voters]),
        rules=dict(zip(evidence.weighed_rules, parts[voters:-1], strict=True)),
        bias=parts[-1],
        costs=evidence.of_costs,
    )


def _on_the_vote(decision: Decision, votes: Mapping[str, str | None]) -> str:
    counts = Counter(vote for vote in votes.values() if vote is not None)
    majority = decision.majority
    tie = ", which won a tie" if majority.tie else ""
    return f"{counts[majority.label]:,} of {counts.total():,} voters chose '{majority.label}'{tie}."


def _on_the_answer(
    decision: Decision, votes: Mapping[str, str | None], contributions: Contributions | None
) -> list[str]:
    def because(rule: str) -> str:
        if rule == "verdict" and contributions is not None:
            return _what_counted(contributions, votes)
        return RULES[rule].because(getattr(decision, rule))

    chance = ""
    if decision.confidence is not None:
        chance = f" (probability {decision.confidence:.0%})"
    elif decision.verdict is not None and decision.support is not None:
        chance = f" (support {decision.support:.0%})"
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
    return sentences


def _on_the_referral(decision: Decision, limit: float | None, asking: Asking | None) -> str:
    if asking is not None and asking.fell_short:
        return "Too few voters answered, so the decision is referred to a person."
    suspect = [warning for warning in decision.warnings if warning.code in REFERRING_CODES]
    unsure = limit is not None and decision.confidence is not None and decision.confidence < limit
    if not decision.warnings or (unsure and not suspect):
        return "The decision is not sure enough to stand alone, and is referred to a person."
    columns = listed([warning.column for warning in suspect or decision.warnings], _COLUMNS_NAMED)
    return (
        "Whatever its confidence, the model has no basis for this row, so the decision is referred to a "
        f"person: see the warnings on {columns}."
    )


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
        (f"the bias towards '{label}'", contributions.bias),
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
