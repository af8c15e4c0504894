"""A bundle's cascade on recorded votes, with no calls."""

from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.decisions.batch import Decisions
from truthserum.encoding.rows import Encoded
from truthserum.inference.model import Model
from truthserum.measures.cascade import CascadeFigures
from truthserum.measures.scores import Truth
from truthserum.rules.cascade import fell_short
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table
from truthserum_training.cascade.prices import recorded_prices
from truthserum_training.evaluation.cascade import cascade_figures


@dataclass(frozen=True)
class Replay:
    """`decisions` have the cascade's verdict beside everyone's votes, as training's figures do."""

    decisions: Decisions
    figures: CascadeFigures


def replay(model: Model, table: Table, encoded: Encoded, truth: Truth | None) -> Replay:
    """A blank vote counts as a call that failed."""
    cascade, stored, voters = (
        model.cascade,
        model.manifest.cascade,
        model.manifest.table_schema.outside_voters,
    )
    assert cascade is not None
    assert stored is not None

    def lead_after(count: int, rows: Integers) -> Floats:
        return model.lead(_with_only(take_rows(encoded, rows), cascade.first(np.array([count]))))

    cast = encoded.votes != ABSTAIN
    asked = cascade.first(cascade.replay(cast, lead_after))
    whole, served = model.decide(encoded), model.decide(_with_only(encoded, asked))
    served = served.referring(fell_short(asked, cast))
    usual = {voter.name: voter.cost for voter in stored.voters}
    if priced := None not in usual.values():
        prices = recorded_prices(table, voters)
        prices = np.where(np.isnan(prices), np.array([usual[voter] for voter in voters]), prices)
    else:
        prices = np.ones(cast.shape)
    figures = cascade_figures(
        served.label,
        asked,
        prices,
        votes=encoded.votes,
        probabilities=whole.evidence.probabilities[:, -len(voters) :],
        whole=whole.label,
        truth=truth,
        classes=model.classes,
        voters=voters,
        priced=priced,
    )
    return Replay(replace(whole, verdict=served.verdict, always_referred=served.always_referred), figures)


def _with_only(encoded: Encoded, asked: Flags) -> Encoded:
    return replace(
        encoded,
        votes=np.where(asked, encoded.votes, ABSTAIN),
        vote_probability=np.where(asked, encoded.vote_probability, np.nan),
        vote_agreement=np.where(asked, encoded.vote_agreement, np.nan),
    )
