"""Figures as sentences and plain-text tables."""

from collections.abc import Mapping, Sequence

from truthserum.measures.figures import (
    Comparison,
    Estimate,
    Figures,
    RuleFigures,
    Scores,
    Subset,
    VoterFigures,
)
from truthserum.rules import RULE_TITLES, Policy

NOT_APPLICABLE = "-"
MOST_VOTERS_LISTED = 20


def headline(figures: Figures) -> str:
    """One sentence: did anything beat the majority, and how sure is that?"""
    compared = {
        name: rule.against_majority
        for name, rule in figures.rules.items()
        if rule.against_majority is not None
    }
    rows = f"these {figures.rows:,} rows" if figures.rows > 1 else "this row"
    majority = percent(figures.rules["majority"].accuracy.value)

    def account(name: Policy) -> str:
        return f"{percent(figures.rules[name].accuracy.value)} right against {majority}"

    def lead(name: Policy) -> float:
        return compared[name].gain.value

    if winners := [name for name, comparison in compared.items() if comparison.better]:
        best = figures.policy if figures.policy in winners else max(winners, key=lead)
        # Voters that learned nothing are sometimes worse than a guess, and then easy to beat.
        if figures.rules[best].accuracy.low <= figures.commonest_class.value:
            return (
                f"Nothing clearly beat both the majority and always answering the commonest class on {rows}: "
                f"{_mid_sentence(best)} has {account(best)} and {percent(figures.commonest_class.value)}."
            )
        return (
            f"{RULE_TITLES[best]} beat the majority on {rows}, {account(best)}, "
            f"by more than chance explains ({_sureness(compared[best])})."
        )
    if (policy := figures.policy) in compared and compared[policy].worse:
        return (
            f"Nothing clearly beat the majority on {rows}, and {_mid_sentence(policy)} lost to it, "
            f"{account(policy)}, by more than chance explains ({_sureness(compared[policy])})."
        )
    best = max(compared, key=lead)
    if lead(best) > 0:
        return (
            f"Nothing clearly beat the majority on {rows}: {_mid_sentence(best)} did best, {account(best)}, "
            f"but a lead that small could be chance ({_sureness(compared[best])})."
        )
    return f"Nothing beat the majority on {rows}: it has {majority} right, and no rule has more."


def summary(figures: Figures) -> str:
    """The headline, and each rule's accuracy beside the majority's."""
    table = _comparison_table("Rule", {str(name): rule for name, rule in figures.rules.items()})
    return f"{headline(figures)}\n\n{table}"


def breakdown(figures: Figures) -> str:
    """The report's other tables."""
    listed = ranked_voters(figures)[:MOST_VOTERS_LISTED]
    scored: list[tuple[str, Scores | None]] = [(name, rule) for name, rule in figures.rules.items()]
    scored += [(_printable(voter.name), voter.scores) for voter in listed]
    scores = _table(
        ["Rule or voter", "Accuracy", "Macro F1", "Log loss"],
        [[name, *score_cells(of)] for name, of in scored],
    )
    if unlisted := len(figures.voters) - len(listed):
        scores += f"\n... and {unlisted} more voters, which --json lists."
    by_subset = _table(
        ["Accuracy on", "Rows", *figures.rules],
        [[title, f"{subset.rows:,}", *subset_cells(subset)] for title, subset in subsets(figures).items()],
    )
    bounds = (
        f"Best single voter: {_printable(figures.best_voter)}, "
        f"right on {percent(listed[0].right / figures.rows)} of all rows.\n"
        f"Oracle bound (some voter is right): {percent(figures.oracle.value)}.\n"
        f"Always answering the commonest class: {percent(figures.commonest_class.value)}."
    )
    unguarded = _comparison_table("Unguarded", {str(name): rule for name, rule in figures.proposals.items()})
    return "\n\n".join([unguarded, scores, by_subset, bounds])


def ranked_voters(figures: Figures) -> list[VoterFigures]:
    return sorted(figures.voters, key=lambda voter: -voter.right)


def subsets(figures: Figures) -> dict[str, Subset]:
    return {
        "High disagreement": figures.high_disagreement,
        "Low disagreement": figures.low_disagreement,
        "Ties": figures.ties,
    }


def subset_cells(subset: Subset) -> list[str]:
    return [
        percent(right / subset.rows) if subset.rows else NOT_APPLICABLE for right in subset.right.values()
    ]


def score_cells(scores: Scores | None) -> list[str]:
    if scores is None:
        return [NOT_APPLICABLE] * 3
    loss = NOT_APPLICABLE if scores.log_loss is None else _with_interval(scores.log_loss, ".3f")
    return [_with_interval(scores.accuracy, ".1%"), _with_interval(scores.macro_f1, ".3f"), loss]


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(gain: float) -> str:
    return f"{100 * gain:+z.2f}"


def p_value(chance: float) -> str:
    return "< 0.001" if chance < 0.001 else f"{chance:.3f}"


def _sureness(comparison: Comparison) -> str:
    shown = p_value(comparison.adjusted_p_value)
    return f"p {shown if shown.startswith('<') else f'= {shown}'}, allowing for the several rules tested"


def _mid_sentence(name: Policy) -> str:
    return RULE_TITLES[name].replace("The ", "the ")


def _with_interval(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def _comparison_table(title: str, rules: Mapping[str, RuleFigures]) -> str:
    def cells(comparison: Comparison | None) -> list[str]:
        if comparison is None:
            return [""] * 4
        counts = [f"{comparison.fixed:,}", f"{comparison.broken:,}"]
        return [points(comparison.gain.value), *counts, p_value(comparison.adjusted_p_value)]

    return _table(
        [title, "Accuracy (95% interval)", "Gain", "Fixed", "Broken", "Holm p"],
        [
            [name, _with_interval(rule.accuracy, ".1%"), *cells(rule.against_majority)]
            for name, rule in rules.items()
        ],
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in [header, *rows]
    )


def _printable(name: str) -> str:
    """An outside voter is named by a column's header, which may hold terminal control codes."""
    return name if name.isprintable() else repr(name)
