"""What the held-out decisions show: the limit for referral, and the figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Flags, Integers, take_rows
from truthserum.bundles.manifest import Referral
from truthserum.errors import InputError
from truthserum.measures.figures import Figures
from truthserum.measures.jury import JuryFigures
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.evaluation import measure
from truthserum_training.evaluation.jury import jury_figures
from truthserum_training.options import Options
from truthserum_training.pipeline.own_voters import own_voter_notices
from truthserum_training.pipeline.worst_period import worst_period
from truthserum_training.rules.nesting import HeldOut
from truthserum_training.rules.referral import fit_referral


@dataclass(frozen=True)
class Assessment:
    jury: JuryFigures | None
    referral: Referral | None = None
    figures: Figures | None = None
    notices: Sequence[str] = ()


def assess(
    held_out: HeldOut | None,
    times: Integers | None,
    voters: Sequence[str],
    votes: Integers,
    dataset: Dataset,
    options: Options,
) -> Assessment:
    """`times` are those of the held-out rows, if they are the latest.

    `votes` are those of the voters that the user brought, on the labelled rows and then the others.
    """
    jury = jury_figures(votes, voters, dataset)
    if held_out is None:
        return Assessment(jury)
    wrong, notices = held_out.decisions.label != held_out.labels, []
    periods = None if times is None else held_out.folds
    worst = None if times is None else worst_period(wrong, times, held_out.groups)
    if times is not None and worst is not None:
        periods = np.where(worst, -1, held_out.folds)
        notices.append(_change_notice(wrong, worst, times[worst].min(), dataset))
    referral = None
    if options.max_error is not None:
        try:
            referral = _referral(held_out, options.max_error, periods)
        except InputError as error:
            raise InputError(" ".join([error.message, *notices])) from error
        decisions = replace(
            held_out.decisions,
            refer_below=referral.smallest_confidence,
            refer_alone_below=1 - referral.max_error,
        )
        held_out = replace(held_out, decisions=decisions)
    measured = held_out if worst is None else take_rows(held_out, np.flatnonzero(worst))
    figures = measure(
        measured.decisions,
        measured.labels,
        classes=dataset.schema.classes,
        voters=voters,
        objective=options.objective,
        groups=measured.groups,
    )
    # These rows chose the limit, so their error under it would flatter.
    referred = figures.referral and figures.referral.model_copy(update={"error": None})
    latest = times is not None and worst is None
    figures = figures.model_copy(update={"in_time": latest, "referral": referred})
    return Assessment(jury, referral, figures, [*own_voter_notices(options.own_voters), *notices])


def _referral(held_out: HeldOut, max_error: float, periods: Integers | None) -> Referral:
    decisions, labels = held_out.decisions, held_out.labels
    if decisions.confidence is None:
        raise InputError(f"{len(labels)} true labels are too few for a confidence, which --max-error needs.")
    # Rows that are referred in any case must not vouch for a limit.
    confidence = decisions.confidence * ~decisions.always_referred
    return fit_referral(confidence, decisions.label != labels, held_out.groups, max_error, periods)


def _change_notice(wrong: Flags, worst: Flags, start: int, dataset: Dataset) -> str:
    assert dataset.times is not None
    earlier = np.count_nonzero(dataset.times < start)
    return (
        f"The target's rule seems to change after the earliest {earlier:,} rows. Models that learned from "
        f"earlier rows had {1 - wrong[worst].mean():.1%} right on the next {worst.sum():,} held-out rows, "
        f"against {1 - wrong[~worst].mean():.1%} on the other {(~worst).sum():,}. It may change again, so "
        "the model is judged by that period. If it will not, train on the rows since the change."
    )
