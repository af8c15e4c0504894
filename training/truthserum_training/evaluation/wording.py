"""Figures as sentences, for the terminal and the report."""

import shlex

from truthserum.measures.figures import Comparison, Estimate, Figures, Subset, VoterFigures
from truthserum.parsing import shown
from truthserum.rules import RULE_TITLES

MOST_VOTERS_LISTED = 20

_IMBALANCED = 2
_FEWEST_OF_A_RARE_CLASS = 5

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


def referral_sentence(figures: Figures, max_error: float) -> str:
    assert figures.referral is not None
    referred = f"{percent(figures.referral.referred.value)} of these rows are referred"
    if (error := figures.referral.error) is None:
        return (
            f"{referred}, so that with 90% confidence at most {100 * max_error:g}% of the others are wrong."
        )
    return (
        f"{referred}, and {with_interval(error, '.1%')} of the others are wrong, "
        f"against a limit of {100 * max_error:g}%."
    )


def rare_class_hint(figures: Figures) -> str | None:
    """For an imbalanced table that was trained for plain accuracy."""
    present = sorted(
        (one for one in figures.classes if one.rows >= _FEWEST_OF_A_RARE_CLASS), key=lambda one: one.rows
    )
    if not present or present[-1].rows < _IMBALANCED * present[0].rows:
        return None
    rare, common = present[0], present[-1]
    assert rare.recall is not None
    cost = shlex.quote(f"{printable(rare.label)}:{printable(common.label)}=5")
    return (
        f"The rare class {shown(rare.label)} has a recall of {rare.recall.value:.0%}: "
        f"if finding it matters more, pass --objective balanced, or a cost such as --cost {cost}."
    )


def ranked_voters(figures: Figures) -> list[VoterFigures]:
    return sorted(figures.voters, key=lambda voter: -voter.right)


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
