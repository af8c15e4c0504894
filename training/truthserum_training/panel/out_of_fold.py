"""The panel's votes: out of fold for fitting and measuring, and from all rows for the bundle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest

import numpy as np
from joblib import Parallel, delayed

from truthserum.aggregation.jury.fitting import Jury
from truthserum.aggregation.jury.labels import JuryVerdict, verdict_of
from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.inference.graphs import PanelInput
from truthserum.rules.majority import ABSTAIN, Tally, tally
from truthserum_training.panel.folds import Folds, Split
from truthserum_training.panel.level_effects import LevelColumn, LevelEffects, fit_level_effects
from truthserum_training.panel.members import Member
from truthserum_training.panel.outside_voters import vote_probabilities, vote_tables, votes_of
from truthserum_training.panel.voters import Opinion, Voter, fit_voter, quietly_on_one_thread

_MOST_IN_SAMPLE = 10_000


@dataclass(frozen=True)
class PanelVotes:
    """Some rows, and what the panel said of them: fitted voters, column heads, own and outside voters."""

    features: Floats  # (rows, features)
    probabilities: Floats  # (rows, voters, classes)
    count: Tally
    vote_probability: Floats  # (rows, outside voters): as stated, or NaN
    agreement: Floats  # likewise

    def __len__(self) -> int:
        return len(self.features)


@dataclass(frozen=True)
class FittedPanel:
    """Everything that votes."""

    voters: list[Voter]
    vote_tables: Floats  # (outside voters, classes + 1, classes)
    level_effects: LevelEffects = field(default_factory=LevelEffects)  # which the fitted voters see too

    def vote(self, rows: PanelInput, opinions: Sequence[Opinion] | None = None) -> PanelVotes:
        """Ask every voter, unless their `opinions` of these rows are at hand."""
        if opinions is None:
            features = self.level_effects.added_to(rows.features)
            opinions = [voter.opinion(features) for voter in self.voters]
        votes = np.column_stack(
            [
                *(opinion.votes for opinion in opinions),
                votes_of(rows.column_probabilities),
                rows.outside_votes,
            ]
        )
        fitted = [voter.probabilities(opinion) for voter, opinion in zip(self.voters, opinions, strict=True)]
        probabilities = np.concatenate(
            [
                *(part[:, None] for part in fitted),
                rows.column_probabilities,
                vote_probabilities(self.vote_tables, rows.outside_votes),
            ],
            axis=1,
            dtype=np.float32,
        )
        return PanelVotes(
            rows.features,
            probabilities,
            tally(votes, probabilities),
            rows.vote_probability,
            rows.vote_agreement,
        )


@dataclass(frozen=True)
class Round:
    """What one fitting of the panel said: a fold's, or the final one, which holds no row out."""

    held_out: PanelVotes
    held_out_labels: Integers
    held_out_rows: Integers  # positions among the labelled rows
    unlabeled: PanelVotes
    in_sample: PanelVotes  # of rows that it was fitted on; empty unless asked for
    in_sample_labels: Integers
    jury: JuryVerdict | None = None  # of the outside voters

    def jury_scores(self) -> Floats:
        """(held-out rows, classes)"""
        assert self.jury is not None
        stated = self.held_out.vote_probability
        return self.jury.scores(self.held_out.count.votes[:, -stated.shape[1] :], stated)


@dataclass(frozen=True)
class Rows:
    """The rows that a panel is fitted on and asked about, in random order."""

    labelled: PanelInput
    labels: Integers
    unlabeled: PanelInput
    folds: Folds
    jury: Jury | None = None  # of the outside voters, on the labelled rows and then all others
    pseudo_labels: Sequence[Integers] = ()  # of the first unlabeled rows, for each of the `rounds`

    @property
    def classes(self) -> int:
        return int(self.labelled.column_probabilities.shape[2])

    @property
    def rounds(self) -> list[Split]:
        """The training rows and the held-out rows of the final round, then of each fold."""
        return [(np.arange(len(self.labels)), np.arange(0)), *self.folds.splits]


@dataclass(frozen=True)
class _Plan:
    """One round's rows, as positions among the labelled rows."""

    training: Integers
    held_out: Integers
    in_sample: Integers
    pseudo_labels: Integers

    def training_set(self) -> tuple[bytes, bytes]:
        """Equal for rounds that learn the same, and so can share a fit."""
        return self.training.tobytes(), self.pseudo_labels.tobytes()


@dataclass(frozen=True)
class _Fit:
    voter: Voter
    held_out: Opinion
    unlabeled: Opinion
    in_sample: Opinion


def fit_out_of_fold(
    panel: Sequence[Member],
    rows: Rows,
    *,
    in_sample: bool,
    seed: int,
    jobs: int,
    on_fit: Callable[[int, int], None],
    candidates: Sequence[LevelColumn] = (),
) -> tuple[FittedPanel, Round, list[Round]]:
    """The panel fitted on every row, its round, and the round of each fold.

    The voters also get the effects of the levels of those `candidates` that have some.
    """
    plans = [
        _Plan(training, held_out, training[: _MOST_IN_SAMPLE if in_sample else 0], guessed)
        for (training, held_out), guessed in zip_longest(
            rows.rounds, rows.pseudo_labels, fillvalue=rows.labels[:0]
        )
    ]
    alike = [list(group) for _, group in groupby(plans, key=_Plan.training_set)]
    effects = [_fit_effects(candidates, rows, group[0].training) for group in alike]
    tasks = [
        delayed(_fit)(member, rows, group, *fitted, seed)
        for member in panel
        for group, fitted in zip(alike, effects, strict=True)
    ]
    done: list[_Fit] = []
    for number, fits in enumerate(Parallel(n_jobs=jobs, return_as="generator", batch_size=1)(tasks), 1):
        done += fits
        on_fit(number, len(tasks))
    by_plan = [done[position :: len(plans)] for position in range(len(plans))]

    panels, rounds = [], []
    for fold, (plan, fits) in enumerate(zip(plans, by_plan, strict=True), -1):
        # A scale is fitted on labels too, so it comes from the folds that this one may learn from.
        # The final round holds out no row, and keeps the list from being empty.
        training = range(len(plans) - 1) if fold < 0 else sorted(rows.folds.training_folds(fold))
        others = [0, *(other + 1 for other in training)]
        voters = [
            fit.voter.scaled_on(
                join_rows([by_plan[other][position].held_out.scores for other in others]),
                rows.labels[join_rows([plans[other].held_out for other in others])],
            )
            for position, fit in enumerate(fits)
        ]
        jury = _jury_verdict(rows, plan.training)
        panels.append(FittedPanel(voters, vote_tables(jury, rows.classes)))
        rounds.append(replace(_round(panels[-1], fits, rows, plan), jury=jury))
    return replace(panels[0], level_effects=effects[0][0]), rounds[0], rounds[1:]


def _jury_verdict(rows: Rows, training: Integers) -> JuryVerdict | None:
    if rows.jury is None:
        return None
    truth = np.full(rows.jury.votes.items, ABSTAIN)
    truth[training] = rows.labels[training]
    return verdict_of(rows.jury, truth)


def _fit_effects(
    candidates: Sequence[LevelColumn], rows: Rows, training: Integers
) -> tuple[LevelEffects, Floats]:
    with quietly_on_one_thread():
        return fit_level_effects(
            candidates,
            rows.labelled.features[training],
            rows.labels[training],
            classes=rows.classes,
            groups=take_rows(rows.folds.groups, training),
        )


def _fit(
    member: Member, rows: Rows, alike: Sequence[_Plan], effects: LevelEffects, of_training: Floats, seed: int
) -> list[_Fit]:
    features, plan = rows.labelled.features, alike[0]
    training = np.hstack([features[plan.training], of_training])
    unlabeled = effects.added_to(rows.unlabeled.features)
    voter = fit_voter(
        member,
        np.concatenate([training, unlabeled[: len(plan.pseudo_labels)]]),
        np.concatenate([rows.labels[plan.training], plan.pseudo_labels]),
        classes=rows.classes,
        seed=seed,
    )
    # A fold's estimator is not asked again, and a forest is large to send back.
    kept = replace(voter, estimator=None) if len(plan.held_out) else voter
    shared = voter.opinion(unlabeled), voter.opinion(training[: len(plan.in_sample)])
    return [_Fit(kept, voter.opinion(effects.added_to(features[own.held_out])), *shared) for own in alike]


def _round(panel: FittedPanel, fits: Sequence[_Fit], rows: Rows, plan: _Plan) -> Round:
    return Round(
        held_out=panel.vote(take_rows(rows.labelled, plan.held_out), [fit.held_out for fit in fits]),
        held_out_labels=rows.labels[plan.held_out],
        held_out_rows=plan.held_out,
        unlabeled=panel.vote(rows.unlabeled, [fit.unlabeled for fit in fits]),
        in_sample=panel.vote(take_rows(rows.labelled, plan.in_sample), [fit.in_sample for fit in fits]),
        in_sample_labels=rows.labels[plan.in_sample],
    )
