"""What `aggregate` says of a file's votes and figures."""

from collections.abc import Mapping

from truthserum.aggregation.jury.labels import FEWEST_LABELS
from truthserum.aggregation.running import Aggregated
from truthserum.aggregation.summary import Summary
from truthserum.measures.figures import Estimate
from truthserum.parsing import counted, listed, shown
from truthserum.parsing.answers import unreadable_votes
from truthserum.rules import RULE_TITLES

_MOST_LISTED = 40
_MOST_DIFFERENCES = 6
_MEASURED = "An item that has a true label was decided without it, so the accuracy is held out."
_UNMEASURED = (
    "With no true labels nothing is measured, and reliability is an estimate from how the voters agree. "
    "50 random items, checked, would give a confidence, the accuracy and true shares: --pick 50 draws them."
)
_NO_CONFIDENCE = (
    f"A confidence needs {FEWEST_LABELS} true labels or more, of items drawn at random: --pick 50 draws them."
)


def reading_lines(result: Aggregated) -> list[str]:
    """What was skipped or assumed."""
    notices, unreadable = result.file.notices, result.summary.unreadable
    return [*notices, unreadable_votes(unreadable)] if unreadable else notices


def account_lines(result: Aggregated) -> list[str]:
    """The items, the voters, and what to do next."""
    summary, aggregation = result.summary, result.aggregation
    items = f"Items: {summary.items:,}, of which {summary.overturned:,} overturned."
    lines = [f"{items} Labels: {listed(summary.labels)}."]
    if aggregation.reliability is not None:
        lines += _voter_lines(result)
        if summary.accuracy or not summary.labelled:
            lines.append(_MEASURED if summary.labelled else _UNMEASURED)
        if summary.labelled and not aggregation.calibrated:
            lines.append(_NO_CONFIDENCE)
    if result.picked is not None:
        lines.append(
            f"The column check marks {counted(int(result.picked.sum()), 'item')}, drawn at random. Fill in "
            "their truth, and run this again with that file after the votes."
        )
    return lines


def figure_lines(summary: Summary) -> list[str]:
    if not summary.labelled:
        return []
    lines = [
        f"{RULE_TITLES[policy]}: accuracy {_worded(own, '.1%')}."
        for policy, own in (summary.accuracy or {}).items()
    ]
    if summary.score and summary.mean_grade:
        lines += [
            f"{RULE_TITLES[policy]}: mean error {_worded(own, '.2f')}."
            for policy, own in summary.score.items()
        ]
    elif summary.score and summary.score != summary.accuracy:
        lines += [
            f"{RULE_TITLES[policy]}: balanced accuracy {_worded(own, '.1%')}."
            for policy, own in summary.score.items()
        ]
    if summary.shares is None:
        lines.append(f"{summary.reason} So there is no accuracy or true share; --pick draws items to check.")
    groups = {f" in {shown(name)}": own for name, own in (summary.groups or {}).items()}
    for where, own in {"": summary, **groups}.items():
        if own.shares is not None:
            lines.append(
                f"True shares{where}, from {own.labelled:,} checked of {counted(own.items, 'item')}:"
            )
            lines += _share_lines(own.shares, own.mean_grade, sign="")
        elif where and own.reason != summary.reason:
            lines.append(f"No true shares{where}. {own.reason}")
    differences = summary.differences or []
    if len(differences) > _MOST_DIFFERENCES:
        return [*lines, "--json gives the difference between each two groups."]
    for pair in differences:
        lines.append(f"Difference, {shown(pair.group)} less {shown(pair.other)}:")
        lines += _share_lines(pair.shares, pair.mean_grade, sign="+")
    return lines


def _voter_lines(result: Aggregated) -> list[str]:
    columns, names = result.voter_columns(), result.file.voters
    voters = list(zip(*(columns[name][1] for name in ("voter", "votes", "reliability")), strict=True))
    lines = ["Reliability, the estimated share of a voter's votes that are right:"]
    for name, cast, share in voters[:_MOST_LISTED]:
        lines.append(f"  {f'{share:.1%}' if cast else '-':>6}  {shown(name)}, {counted(cast, 'vote')}")
    if voters[_MOST_LISTED:]:
        lines.append(f"  and {len(voters) - _MOST_LISTED:,} more; --reliability FILE lists every voter.")
    for group in result.aggregation.copy_groups[:_MOST_LISTED]:
        lines.append(f"Near copies, which share their weight: {listed([names[voter] for voter in group])}.")
    return lines


def _share_lines(shares: Mapping[str, Estimate], mean_grade: Estimate | None, *, sign: str) -> list[str]:
    lines = [
        f"  {shown(label)}: {_worded(share, f'{sign}z.1%')}"
        for label, share in list(shares.items())[:_MOST_LISTED]
    ]
    if len(shares) > _MOST_LISTED:
        lines.append(f"  and {len(shares) - _MOST_LISTED:,} more; --json lists every label.")
    return lines if mean_grade is None else [*lines, f"  Mean grade: {_worded(mean_grade, f'{sign}z.2f')}"]


def _worded(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
