"""The step of training that adds a cascade, after which the held-out decisions are those of the cascade."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.bundles.cascade import AskedVoter, StoredCascade
from truthserum.errors import InputError
from truthserum.measures.scores import Truth
from truthserum.rules import Rule
from truthserum.rules.verdict import Weights
from truthserum_training.cascade.fitting import Trial, Tried, fit_cascade
from truthserum_training.cascade.recorded import RecordedVotes
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.dataset.target import UNLABELED
from truthserum_training.evaluation.cascade import cascade_figures
from truthserum_training.options import Options
from truthserum_training.panel.folds import Folds
from truthserum_training.panel.out_of_fold import PanelVotes, Round
from truthserum_training.pipeline.bundling import Fitted

_FOLDS_WITHOUT_LABELS = 5


def rules_weighed(dataset: Dataset) -> tuple[Rule, ...]:
    """The other rules learn from the whole jury's votes, and would mislead the verdict on a few of them."""
    is_stated = not all(np.isnan(rows.vote_agreement).all() for rows in (dataset.encoded, dataset.unlabeled))
    return ("surprisingly_popular",) if is_stated else ()


def with_cascade(
    fitted: Fitted,
    final: Round,
    rounds: Sequence[Round],
    folds: Folds,
    weights: Mapping[int, Weights],
    dataset: Dataset,
    options: Options,
) -> Fitted:
    """`weights` are those of each measured fold."""
    assert options.cascade is not None
    assert fitted.held_out is not None
    prices, held_out = options.cascade.prices, fitted.held_out
    of_folds = [
        _answers(fitted, own.held_out, prices[own.held_out_rows], own.held_out_labels) for own in rounds
    ]

    def answers_of(own: Round, training: Sequence[int]) -> RecordedVotes:
        unlabeled = _answers(fitted, own.unlabeled, prices[len(dataset.labels) :][: len(own.unlabeled)])
        return join_rows([*(of_folds[fold] for fold in training), unlabeled])

    trials = [
        Trial(answers_of(rounds[fold], sorted(folds.training_folds(fold))), of_folds[fold], weights[fold])
        for fold in folds.measured
    ]
    truth = Truth(
        labels=held_out.labels,
        classes=dataset.schema.classes,
        objective=options.objective,
        groups=held_out.groups,
    )
    fitted, tried = _fit(answers_of(final, range(len(rounds))), fitted, trials, truth, dataset, options)
    # Beside the cascade's verdict stay everyone's votes, so the figures compare it with all the voters.
    decisions = replace(held_out.decisions, verdict=tried.verdict, always_referred=tried.always_referred)
    return replace(fitted, held_out=replace(held_out, decisions=decisions))


def with_unmeasured_cascade(fitted: Fitted, votes: PanelVotes, dataset: Dataset, options: Options) -> Fitted:
    """With no true labels, it is held to agreement with the whole jury."""
    assert options.cascade is not None
    if len(votes) < _FOLDS_WITHOUT_LABELS:
        raise InputError(f"Choosing a cascade takes {_FOLDS_WITHOUT_LABELS} rows or more.")
    answers, fold_of = (
        _answers(fitted, votes, options.cascade.prices),
        np.arange(len(votes)) % _FOLDS_WITHOUT_LABELS,
    )
    trials = []
    for fold in range(_FOLDS_WITHOUT_LABELS):
        training, held_out = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        trials.append(Trial(take_rows(answers, training), take_rows(answers, held_out), fitted.rules.weights))
    return _fit(answers, fitted, trials, None, dataset, options)[0]


def _answers(
    fitted: Fitted, votes: PanelVotes, prices: Floats, labels: Integers | None = None
) -> RecordedVotes:
    return RecordedVotes(
        votes=votes.count.votes,
        probabilities=votes.probabilities,
        agreement=fitted.rules.rules["surprisingly_popular"].held_out(votes).agreement,
        vote_probability=votes.vote_probability,
        prices=prices,
        labels=np.full(len(votes), UNLABELED) if labels is None else labels,
    )


def _fit(
    answers: RecordedVotes,
    fitted: Fitted,
    trials: Sequence[Trial],
    truth: Truth | None,
    dataset: Dataset,
    options: Options,
) -> tuple[Fitted, Tried]:
    settings, schema = options.cascade, dataset.schema
    assert settings is not None
    costs = options.objective.cost_table(schema.classes)
    cascade, weights, tried = fit_cascade(
        answers, fitted.rules.weights, trials, costs=costs, max_cost=settings.max_cost
    )
    all_asked = tried.answers.all_asked
    among = take_rows(tried, np.flatnonzero(all_asked))
    figures = None
    if all_asked.any():
        figures = cascade_figures(
            among.verdict.label,
            among.asked,
            among.answers.prices,
            votes=among.answers.votes[:, -len(cascade.order) :],
            probabilities=among.answers.probabilities[:, -len(cascade.order) :],
            whole=among.whole_label,
            truth=truth and truth.among(all_asked),
            classes=schema.classes,
            voters=schema.outside_voters,
            priced=settings.priced,
            others=[(other.labels, other.prices) for other in among.others.values()],
        )
    voters = []
    for position in cascade.order:
        own = settings.jury.voters[name := schema.outside_voters[position]]
        voters.append(
            AskedVoter(
                name=name,
                model=own.model,
                prompt_hash=settings.jury.prompt_hash(name),
                price=None if own.price is None else own.price.model_dump(),
                cost=np.nanmean(settings.prices[:, position]) if settings.priced else None,
            )
        )
    limits = [None if np.isinf(limit) else float(limit) for limit in cascade.limits]
    stored = StoredCascade(voters=voters, limits=limits, figures=figures)
    return replace(fitted, cascade=stored, rules=replace(fitted.rules, weights=weights)), tried
