"""Figures as plain-text tables."""

from collections.abc import Mapping, Sequence

from truthserum.measures.figures import (
    ClassFigures,
    Comparison,
    Estimate,
    Figures,
    RuleFigures,
    Scores,
    Subset,
)
from truthserum.measures.objective import Objective
from truthserum_training.evaluation.wording import (
    MOST_VOTERS_LISTED,
    best_voter_share,
    headline,
    p_value,
    percent,
    printable,
    ranked_voters,
    subsets,
    trade_off_sentence,
    with_interval,
)

NOT_APPLICABLE = "-"

_MOST_CLASSES_LISTED = 12


def summary(figures: Figures) -> str:
    """The headline, each rule beside the majority, and how well each class is found."""
    rules = {
        f"{name} (served)" if name == figures.policy else name: rule for name, rule in figures.rules.items()
    }
    parts = [headline(figures), _comparison_table("Rule", rules, figures.objective)]
    if trade_off := trade_off_sentence(figures):
        parts.append(trade_off)
    return "\n\n".join([*parts, _class_table(figures.classes)] if figures.classes else parts)


def breakdown(figures: Figures) -> str:
    """The report's other tables."""
    listed = ranked_voters(figures)[:MOST_VOTERS_LISTED]
    scored: list[tuple[str, Scores | None]] = [(name, rule) for name, rule in figures.rules.items()]
    scored += [(printable(voter.name), voter.scores) for voter in listed]
    scores = text_table(
        ["Rule or voter", "Accuracy", "Macro F1", "Log loss"],
        [[name, *_score_cells(of)] for name, of in scored],
    )
    if unlisted := len(figures.voters) - len(listed):
        scores += f"\n... and {unlisted} more voters, which --json lists."
    by_subset = text_table(
        ["Accuracy on", "Rows", *figures.rules],
        [[title, f"{subset.rows:,}", *_subset_cells(subset)] for title, subset in subsets(figures).items()],
    )
    bounds = (
        f"Best single voter: {printable(figures.best_voter)}, "
        f"right on {percent(best_voter_share(figures))} of all rows.\n"
        f"Oracle bound (some voter is right): {percent(figures.oracle.value)}.\n"
        f"Always answering the commonest class: {percent(figures.commonest_class.value)}."
    )
    unguarded = _comparison_table("Unguarded", figures.proposals, figures.objective)
    return "\n\n".join([unguarded, scores, by_subset, bounds])


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in [header, *rows]
    )


def _comparison_table(title: str, rules: Mapping[str, RuleFigures], objective: Objective) -> str:
    def score(estimate: Estimate) -> str:
        value, low, high = map(objective.shown, (estimate.value, estimate.low, estimate.high))
        return f"{value} ({low} to {high})"

    def cells(comparison: Comparison | None) -> list[str]:
        if comparison is None:
            return [""] * 4
        counts = [f"{comparison.fixed:,}", f"{comparison.broken:,}"]
        return [objective.shown_gain(comparison.gain.value), *counts, p_value(comparison.adjusted_p_value)]

    scored, gained = f"{objective.title.capitalize()} (95% interval)", "Saved" if objective.costs else "Gain"
    return text_table(
        [title, scored, gained, "Fixed", "Broken", "Holm p"],
        [[name, score(rule.score), *cells(rule.against_majority)] for name, rule in rules.items()],
    )


def _class_table(classes: Sequence[ClassFigures]) -> str:
    def cells(one: ClassFigures) -> list[str]:
        shares = [
            NOT_APPLICABLE if part is None else percent(part.value) for part in (one.precision, one.recall)
        ]
        areas = [
            NOT_APPLICABLE if part is None else f"{part:.3f}" for part in (one.roc_auc, one.average_precision)
        ]
        return [printable(one.label), f"{one.rows:,}", *shares, *areas]

    listed = sorted(classes, key=lambda one: -one.rows)[:_MOST_CLASSES_LISTED]
    header = ["Class", "Rows", "Precision", "Recall", "ROC AUC", "Average precision"]
    table = text_table(header, list(map(cells, listed)))
    unlisted = len(classes) - len(listed)
    return f"{table}\n... and {unlisted} rarer classes, which `evaluate --json` lists." if unlisted else table


def _subset_cells(subset: Subset) -> list[str]:
    return [
        percent(right / subset.rows) if subset.rows else NOT_APPLICABLE for right in subset.right.values()
    ]


def _score_cells(scores: Scores | None) -> list[str]:
    if scores is None:
        return [NOT_APPLICABLE] * 3
    loss = NOT_APPLICABLE if scores.log_loss is None else with_interval(scores.log_loss, ".3f")
    return [with_interval(scores.accuracy, ".1%"), with_interval(scores.macro_f1, ".3f"), loss]
