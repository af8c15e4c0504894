"""A cascade's score and price, beside those of the whole jury, its majority and each single voter."""

from collections.abc import Sequence

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.cascade import CascadeFigures, PricedScore, PricedVoter
from truthserum.measures.money import dollars
from truthserum.measures.objective import Objective
from truthserum.measures.scores import Truth
from truthserum.parsing import shown
from truthserum.rules.majority import ABSTAIN, tally


def cascade_figures(
    labels: Integers,
    asked: Flags,
    prices: Floats,
    *,
    votes: Integers,
    probabilities: Floats,
    whole: Integers,
    truth: Truth | None,
    classes: Sequence[str],
    voters: Sequence[str],
    priced: bool,
    others: Sequence[tuple[Integers, Floats]] = (),
) -> CascadeFigures:
    """`asked`, `prices` and `votes` are (rows, voters). `others` are other cascades' labels and prices.

    The voters' `probabilities`, (rows, voters, classes), settle the majority's ties.
    """
    against = truth or Truth(labels=whole, classes=classes)
    majority = tally(votes, probabilities).majority
    votes = np.where(votes == ABSTAIN, len(classes), votes)

    def scored(answers: Integers, paid: Floats) -> PricedScore:
        return PricedScore(score=against.score(answers), cost=float(paid.mean()))

    of_voters = [
        PricedVoter(**dict(scored(votes[:, at], prices[:, at])), name=name, asked=float(asked[:, at].mean()))
        for at, name in enumerate(voters)
    ]
    return CascadeFigures(
        measured=truth is not None,
        priced=priced,
        rows=len(labels),
        served=scored(labels, (prices * asked).sum(axis=1)),
        calls=float(asked.sum(axis=1).mean()),
        whole_jury=scored(whole, prices.sum(axis=1)),
        majority=scored(majority, prices.sum(axis=1)),
        voters=sorted(of_voters, key=lambda voter: -voter.asked),
        other_cascades=sorted((scored(*other) for other in others), key=lambda one: one.cost),
    )


def measure_of(figures: CascadeFigures, objective: Objective) -> tuple[str, Objective]:
    """What the scores are called, and the objective that shows them."""
    return (
        (objective.title, objective) if figures.measured else ("agreement with the whole jury", Objective())
    )


def price_in_words(figures: CascadeFigures, cost: float) -> str:
    return dollars(cost) if figures.priced else f"{cost:.3g} call{'' if cost == 1 else 's'}"


def cascade_sentences(figures: CascadeFigures, objective: Objective) -> list[str]:
    title, objective = measure_of(figures, objective)
    served, whole = figures.served, figures.whole_jury
    best = (min if objective.costs else max)(figures.voters, key=lambda voter: voter.score.value)
    asks = f"The cascade asks {figures.calls:.1f} of the {len(figures.voters)} voters about an item"
    if figures.priced:
        share = f"{served.cost / whole.cost:.0%} of the whole jury's {dollars(whole.cost)}"
        price = f"{asks}, for {dollars(served.cost)}, which is {share}."
        of_best = f", for {dollars(best.cost)}"
    else:
        price, of_best = f"{asks}. No voter has a price, so all calls count the same.", ""
    score = f"Its {title} on {figures.rows:,} held-out rows is {objective.shown(served.score.value)}"
    alone = f"{objective.shown(best.score.value)} for the best single voter, {shown(best.name)}{of_best}"
    if figures.measured:
        return [
            price,
            f"{score}, against {objective.shown(whole.score.value)} for the whole jury and {alone}.",
        ]
    return [price, f"{score}, against {alone}.", "That is no accuracy: it was not measured on true labels."]
