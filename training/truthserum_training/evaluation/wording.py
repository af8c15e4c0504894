"""Figures as sentences, for the terminal and the report."""

import shlex
from math import inf

from truthserum.measures.figures import Comparison, Estimate, Figures, Subset, VoterFigures
from truthserum.parsing import counted, shown
from truthserum.rules import RULE_TITLES

MOST_VOTERS_LISTED = 20

_IMBALANCED = 2
_FEWEST_OF_A_RARE_CLASS = 5
_GOOD_RECALL = 0.9
_FEWEST_VOTES_TO_RANK = 20
_LABELS_NAMED = 3

_CLOSE_IN_ACCURACY, _CLOSE_IN_COST = 0.01, 0.05
"""An interval that stays within a point, or within this share of the majority's cost, shows a draw."""


def headline(figures: Figures) -> str:
    """The served label by the objective: beside the best constant answer, and then beside the majority."""
    objective, score, constant = figures.objective, figures.served.score, figures.constant
    article = "an" if objective.title.startswith("a") else "a"
    opening = (
        f"{RULE_TITLES[figures.policy]} has {article} {objective.title} of {objective.shown(score.value)} on "
        f"{_rows(figures)}, against {objective.shown(constant.score)} for always answering "
        f"{shown(constant.label)}."
    )
    # A cost is better lower.
    sign = -1 if objective.costs else 1
    worst, value, best = sorted(sign * (end - constant.score) for end in (score.low, score.value, score.high))
    if best < 0:
        return f"{opening} So it is worse than that constant answer."
    if value <= 0:
        return f"{opening} So it does no better than that constant answer."
    # Voters that learned nothing are sometimes worse than a guess, and beating their majority means nothing.
    if worst <= 0:
        return f"{opening} There are too few rows to tell whether it is better than that constant answer."
    if (comparison := figures.served.against_majority) is None:
        return opening
    return f"{opening} {_against_majority(figures, comparison)}"


def trade_off_sentence(figures: Figures) -> str | None:
    """Why the count of fixed and broken rows and the objective disagree, where they do."""
    change = figures.served.against_majority
    if change is None or change.gain.value * (change.fixed - change.broken) >= 0:
        return None
    fixed, broken = f"fixes {counted(change.fixed, 'row')}", f"breaks {change.broken:,}"
    outcome, size = ("better", "more") if change.gain.value > 0 else ("worse", "less")
    sentence = (
        f"{RULE_TITLES[figures.policy]} {fixed} and {broken}, yet its {figures.objective.title} is {outcome} "
        f"than the majority's, because the mistakes that it fixes count for {size} than those that it makes."
    )
    by_class = {one.label: one.against_majority for one in figures.classes if one.against_majority}
    if not by_class or not (change.fixed and change.broken):
        return sentence
    helped = max(by_class, key=lambda label: by_class[label].fixed)
    harmed = max(by_class, key=lambda label: by_class[label].broken)
    return (
        f"{sentence} The true class is {shown(helped)} for {by_class[helped].fixed:,} of the fixed rows, "
        f"and {shown(harmed)} for {by_class[harmed].broken:,} of the broken ones."
    )


def referral_sentence(figures: Figures, max_error: float) -> str:
    """How many rows are referred, of which labels, and how good the rest are."""
    referral, objective, limit = figures.referral, figures.objective, f"{100 * max_error:g}%"
    assert referral is not None
    referred = f"{percent(referral.referred.value)} of these rows are referred"
    if referral.error is None:
        sentences = [f"{referred}, so that with 90% confidence at most {limit} of the others are wrong."]
    else:
        error = with_interval(referral.error, ".1%")
        sentences = [f"{referred}, and {error} of the others are wrong, against a limit of {limit}."]
    if referral.referred.value and referral.labels:
        shares = [
            f"{percent(one.referred / one.decided)} for {shown(one.label)}"
            for one in referral.labels[:_LABELS_NAMED]
        ]
        sentences.append(f"By the label that was decided, the share referred is {', '.join(shares)}.")
    if referral.score is not None and objective.title != "accuracy":
        sentences.append(
            f"The {objective.title} is {objective.shown(referral.score.value)} on the rows that are not "
            f"referred, against {objective.shown(figures.served.score.value)} on all."
        )
    return " ".join(sentences)


def rare_class_hint(figures: Figures) -> str | None:
    """For a table that was trained for plain accuracy, and whose rare class is missed more for it."""
    recalls = {one.label: one.recall.value for one in figures.classes if one.recall}
    present = [one for one in figures.classes if one.rows >= _FEWEST_OF_A_RARE_CLASS]
    if not present:
        return None
    common = max(present, key=lambda one: one.rows)
    missed = [
        one.label
        for one in present
        if _IMBALANCED * one.rows <= common.rows
        and recalls[one.label] < min(_GOOD_RECALL, recalls[common.label])
    ]
    if not missed:
        return None
    rare = min(missed, key=recalls.__getitem__)
    cost = shlex.quote(f"{printable(rare)}:{printable(common.label)}=5")
    return (
        f"The rare class {shown(rare)} has a recall of {recalls[rare]:.0%}: "
        f"if finding it matters more, pass --objective balanced, or a cost such as --cost {cost}."
    )


def ranked_voters(figures: Figures) -> list[VoterFigures]:
    """The best by the objective first. Those with few votes come last, since their scores say little."""
    enough, sign = min(_FEWEST_VOTES_TO_RANK, figures.rows / 2), 1 if figures.objective.costs else -1
    return sorted(
        figures.voters,
        key=lambda voter: (voter.voted < enough, sign * voter.scores.score.value if voter.scores else inf),
    )


def best_voter_share(figures: Figures) -> float:
    """The share of all rows that `figures.best_voter` has right."""
    return max(voter.right for voter in figures.voters) / figures.rows


def subsets(figures: Figures) -> dict[str, Subset]:
    return {
        "High disagreement": figures.high_disagreement,
        "Low disagreement": figures.low_disagreement,
        "Ties": figures.ties,
    }


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(gain: float) -> str:
    return f"{100 * gain:+z.2f}"


def p_value(chance: float) -> str:
    return "< 0.001" if chance < 0.001 else f"{chance:.3f}"


def with_interval(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def printable(name: str) -> str:
    """Voters and classes are named by a user's file, which may hold terminal control codes."""
    return name if name.isprintable() else repr(name)


def _rows(figures: Figures) -> str:
    if figures.rows == 1:
        return "this row"
    rows = f"the latest {figures.rows:,} rows" if figures.in_time else f"these {figures.rows:,} rows"
    return rows if figures.groups is None else f"{rows} in {figures.groups:,} groups"


def _against_majority(figures: Figures, comparison: Comparison) -> str:
    objective, score, gain = figures.objective, figures.rules["majority"].score.value, comparison.gain
    majority = f"the majority's {objective.shown(score)}"
    if comparison.better or comparison.worse:
        verb, chance = "beats" if comparison.better else "loses to", p_value(comparison.adjusted_p_value)
        sure = f"p {chance}" if chance.startswith("<") else f"p = {chance}"
        return f"It {verb} {majority} by more than chance explains ({sure}, allowing for the rules tested)."
    if not comparison.overturned:
        return "It agrees with the majority on every row."
    unit = "" if objective.costs else " points"
    reach = (
        f"the gain lies between {objective.shown_gain(gain.low)} and {objective.shown_gain(gain.high)}{unit}"
    )
    if gain.low > 0 or gain.high < 0:
        reach += ", before allowing for the several rules tested"
    if max(-gain.low, gain.high) <= (_CLOSE_IN_COST * score if objective.costs else _CLOSE_IN_ACCURACY):
        return f"That is about the same as {majority}: {reach}."
    return f"There are too few rows to tell it from {majority}: {reach}."
