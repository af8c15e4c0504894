"""What the held-out decisions show: the limit for referral, and the figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from truthserum.arrays import Integers
from truthserum.bundles.manifest import Referral
from truthserum.errors import InputError
from truthserum.measures.figures import Figures
from truthserum.measures.jury import JuryFigures
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.evaluation import measure
from truthserum_training.evaluation.jury import jury_figures
from truthserum_training.options import Options
from truthserum_training.pipeline.own_voters import own_voter_notices
from truthserum_training.rules.nesting import HeldOut
from truthserum_training.rules.referral import fit_referral


@dataclass(frozen=True)
class Assessment:
    jury: JuryFigures | None
    referral: Referral | None = None
    figures: Figures | None = None
    notices: Sequence[str] = ()


def assess(
    held_out: HeldOut | None, voters: Sequence[str], votes: Integers, dataset: Dataset, options: Options
) -> Assessment:
    """`votes` are those of the voters that the user brought, on the labelled rows and then the others."""
    jury = jury_figures(votes, voters, dataset)
    if held_out is None:
        return Assessment(jury)
    decisions, labels, groups, referral = held_out.decisions, held_out.labels, held_out.groups, None
    if options.max_error is not None:
        if decisions.confidence is None:
            raise InputError(
                f"{len(labels)} true labels are too few for a confidence, which --max-error needs."
            )
        # Rows that are referred in any case must not vouch for a limit.
        confidence = decisions.confidence * ~decisions.always_referred
        periods = None if dataset.times is None else held_out.folds
        referral = fit_referral(confidence, decisions.label != labels, groups, options.max_error, periods)
        decisions = replace(
            decisions, refer_below=referral.smallest_confidence, refer_alone_below=1 - referral.max_error
        )
    classes, objective = dataset.schema.classes, options.objective
    figures = measure(decisions, labels, classes=classes, voters=voters, objective=objective, groups=groups)
    # These rows chose the limit, so their error under it would flatter.
    referred = figures.referral and figures.referral.model_copy(update={"error": None})
    figures = figures.model_copy(update={"in_time": dataset.times is not None, "referral": referred})
    return Assessment(jury, referral, figures, own_voter_notices(options.own_voters))
