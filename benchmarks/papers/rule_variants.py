"""Other belief models for the surprisingly popular rule, and other neighbours for UCM, in four conditions.

These runs inform the defaults, so they use none of the reporting sets.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

from benchmarks.cache import cached
from benchmarks.data import Table, load, sample
from benchmarks.ours import training_set
from benchmarks.reporting import parser_for, percent, points, print_table
from truthserum.arrays import Floats, join_rows, take_rows
from truthserum.inference.graphs import panel_input
from truthserum.rules import surprisingly_popular, ucm
from truthserum.rules.guard import allows, vote_margin
from truthserum.rules.proposal import Proposal
from truthserum_training.panel.folds import assign_folds
from truthserum_training.panel.members import Size, members
from truthserum_training.panel.out_of_fold import PanelVotes, Rows, fit_out_of_fold
from truthserum_training.panel.voters import flip_labels, quietly_on_one_thread
from truthserum_training.rules.guard import fit_guard
from truthserum_training.rules.surprisingly_popular import fit_beliefs

SETS = [
    "adult",
    "bank_marketing",
    "car",
    "cmc",
    "kr_vs_kp",
    "magic",
    "page_blocks",
    "phoneme",
    "satimage",
    "segment",
]
LABELLED, UNLABELED, TEST = 300, 550, 600
CONDITIONS = {
    "clean": "Clean",
    "noise": "20% of labels flipped",
    "shift": "Unlabeled and test rows shifted",
    "stale": "Unlabeled rows alone shifted",
}

Variant = Callable[[PanelVotes, PanelVotes, PanelVotes], Proposal]
"""From the votes on the rows to decide, the unlabeled rows and other training rows."""


def popular(predict: Callable[[PanelVotes, PanelVotes], Floats], *, with_unlabeled: bool = True) -> Variant:
    def propose(asked: PanelVotes, unlabeled: PanelVotes, training: PanelVotes) -> Proposal:
        beliefs = predict(join_rows([unlabeled, training]) if with_unlabeled else training, asked)
        votes = asked.count.votes
        prior = surprisingly_popular.prior(votes, surprisingly_popular.expected_shares(votes, beliefs))
        return surprisingly_popular.propose(asked.count, prior)

    return propose


def ridge(penalty: float, known: PanelVotes, asked: PanelVotes) -> Floats:
    fitted = fit_beliefs(known, penalty=penalty)
    return np.tensordot(asked.features, fitted.weights, axes=1) + fitted.offsets


def regressors(regressor, known: PanelVotes, asked: PanelVotes) -> Floats:
    """A regressor for each voter and class, or a constant where it would have too few rows."""
    beliefs, agreement = ridge(1e12, known, asked), surprisingly_popular.peer_agreement(known.count)
    for voter, label in np.ndindex(beliefs.shape[1:]):
        if (rows := known.count.votes[:, voter] == label).sum() >= 20:
            fitted = clone(regressor).fit(known.features[rows], agreement[rows, voter])
            beliefs[:, voter, label] = fitted.predict(asked.features)
    return beliefs


def consensus(count: int = 5, metric: str = "euclidean", *, of_answers=False, among_asked=False) -> Variant:
    """Training rows stay out of the reference set: their voters would pass on the asked rows' labels."""

    def place(votes: PanelVotes) -> Floats:
        return votes.probabilities.reshape(len(votes), -1) if of_answers else votes.features

    def propose(asked: PanelVotes, unlabeled: PanelVotes, _training: PanelVotes) -> Proposal:
        reference = asked if among_asked else unlabeled
        search = NearestNeighbors(n_neighbors=count, metric=metric, algorithm="brute").fit(place(reference))
        distances, positions = search.kneighbors(None if among_asked else place(asked))
        labels = ucm.pseudo_labels(reference.count)[positions]
        return ucm.propose(asked.count, ucm.neighbour_shares(distances, labels, asked.probabilities.shape[2]))

    return propose


VARIANTS = {
    "Beliefs: ridge, penalty 100 (ours)": popular(partial(ridge, 100)),
    "Beliefs: the same, no unlabeled rows": popular(partial(ridge, 100), with_unlabeled=False),
    "Beliefs: ridge, penalty 1": popular(partial(ridge, 1)),
    "Beliefs: constants": popular(partial(ridge, 1e12)),
    "Beliefs: trees": popular(
        partial(regressors, DecisionTreeRegressor(min_samples_leaf=10, random_state=0))
    ),
    "Beliefs: 10 nearest rows": popular(partial(regressors, KNeighborsRegressor(10))),
    "UCM: k = 5, Euclidean (ours)": consensus(),
    "UCM: k = 1": consensus(1),
    "UCM: k = 15": consensus(15),
    "UCM: Manhattan": consensus(metric="manhattan"),
    "UCM: cosine": consensus(metric="cosine"),
    "UCM: distance between the voters' probabilities": consensus(of_answers=True),
    "UCM: transductive": consensus(among_asked=True),
}


def divide(features: Floats, condition: str, random: np.random.Generator) -> list[np.ndarray]:
    """Labelled, test and unlabeled rows. A shift sorts them, with noise, along the first principal axis."""
    order = random.permutation(len(features))
    if condition in ("shift", "stale"):
        axis = PCA(1, whiten=True, random_state=0).fit_transform(features)[:, 0]
        order = np.argsort(axis + random.normal(size=len(axis)))
        alike = slice(LABELLED, None) if condition == "shift" else slice(LABELLED + TEST)
        order[alike] = random.permutation(order[alike])
    return [random.permutation(rows) for rows in np.split(order, [LABELLED, LABELLED + TEST])]


def run(table: Table, condition: str) -> dict[str, float | list[float]]:
    """The majority's test accuracy, and each variant's gain over it: unguarded, then guarded."""
    random, dataset = np.random.default_rng(0), training_set(sample(table, LABELLED + UNLABELED + TEST))
    classes = len(dataset.schema.classes)
    inputs = panel_input(dataset.encoded, {}, classes)
    labelled, test, unlabeled = divide(inputs.features, condition, random)
    labels = flip_labels(dataset.labels[labelled], 0.2 * (condition == "noise"), classes, random)
    folds = assign_folds(labels, np.arange(LABELLED))
    rows = Rows(take_rows(inputs, labelled), labels, take_rows(inputs, unlabeled), folds)
    voters = members("default", Size(LABELLED, inputs.features.shape[1], classes), seed=0)
    panel, final, rounds = fit_out_of_fold(
        voters, rows, in_sample=False, seed=0, jobs=1, on_fit=lambda *_: None
    )
    asked, truth = panel.vote(take_rows(inputs, test)), dataset.labels[test]
    held_out = join_rows([fold.held_out for fold in rounds])
    held_out_labels = join_rows([fold.held_out_labels for fold in rounds])
    majority = float((asked.count.majority == truth).mean())
    found: dict[str, float | list[float]] = {"majority": majority}
    with quietly_on_one_thread():
        for name, propose in VARIANTS.items():
            out_of_fold = [
                propose(own.held_out, own.unlabeled, join_rows([r.held_out for r in rounds if r is not own]))
                for own in rounds
            ]
            guard = fit_guard(held_out.count, join_rows(out_of_fold), held_out_labels)
            proposal = propose(asked, final.unlabeled, held_out)
            allowed = allows(guard, vote_margin(asked.count, proposal), proposal.strength)
            guarded = replace(proposal, label=np.where(allowed, proposal.label, asked.count.majority))
            found[name] = [float((form.label == truth).mean()) - majority for form in (proposal, guarded)]
    return found


def main() -> None:
    arguments = parser_for("papers.rule_variants", __doc__).parse_args()
    found = {condition: [] for condition in CONDITIONS}
    for name in arguments.sets or SETS:
        table = load(arguments.data, f"uci/{name}")
        for condition, runs in found.items():
            runs.append(
                cached(arguments.results / f"{name}.{condition}.json", partial(run, table, condition))
            )

    def means(key: str) -> list[np.ndarray]:
        return [np.mean([result[key] for result in runs], axis=0) for runs in found.values()]

    print_table(
        "Points over the majority: unguarded / guarded",
        ["Variant", *CONDITIONS.values()],
        [
            ["The majority's accuracy", *map(percent, means("majority"))],
            *([name, *(" / ".join(map(points, gains)) for gains in means(name))] for name in VARIANTS),
        ],
    )


if __name__ == "__main__":
    main()
