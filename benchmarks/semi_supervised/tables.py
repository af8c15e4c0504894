"""The table half of `benchmarks.semi_supervised.compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.data import TARGET, folds, load
from benchmarks.ours import accuracy_of, training_set
from benchmarks.semi_supervised.methods import METHODS, UDA_CONFIDENCE, VOTING, close_vote_counts
from truthserum.encoding.encoder import Encoder
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.options import Options
from truthserum_training.panel.compressor import Compressor
from truthserum_training.panel.members import Member
from truthserum_training.panel.voters import fit_voter, quietly_on_one_thread
from truthserum_training.pipeline.fitting import fit
from truthserum_training.semi_supervised.pseudo_labels import guess
from truthserum_training.semi_supervised.settings import SemiSupervised
from truthserum_training.semi_supervised.tables import VIEWS, Labeller, TableViews

TRAINING_ROWS, TEST_ROWS = 2000, 2000
LABELLED_SHARE = 0.05


def _final_members(seed: int) -> list[Member]:
    families = {
        "extra_trees": ExtraTreesClassifier(50, random_state=seed),
        "mlp": MLPClassifier((64,), alpha=0.05, learning_rate_init=0.01, max_iter=30, random_state=seed),
        "knn": KNeighborsClassifier(weights="distance"),
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(30, random_state=seed),
    }
    return [Member(name, make_pipeline(Compressor(), family)) for name, family in families.items()]


def measure(folder: Path, name: str, seed: int) -> dict[str, Any]:
    """One split: every method under one quick final classifier, and then the command itself."""
    split = next(
        folds(load(folder, f"uci/{name}"), 2, seed, most_training=TRAINING_ROWS, most_test=TEST_ROWS)
    )
    truth = split.train.labels
    hidden = np.ones(len(truth), dtype=bool)
    hidden[np.argsort(truth, kind="stable")[:: round(1 / LABELLED_SHARE)]] = False
    frame = split.train.frame
    dataset = training_set(replace(split.train, frame=frame.assign(**{TARGET: frame[TARGET].mask(hidden)})))

    classes = np.array(dataset.schema.classes)
    features, labels, unlabeled = dataset.encoded.features, dataset.labels, dataset.unlabeled.features
    cells = {column: values.to_numpy() for column, values in split.test.frame.items()}
    test = Encoder(dataset.schema).encode_table(Table.from_columns(cells)).features
    views = TableViews.of(dataset.schema, features.shape[1])

    def answers(rows: np.ndarray, more: np.ndarray, pseudo_labels: np.ndarray) -> np.ndarray:
        """The paper's f: here the mean of five classifiers, fitted on plain rows."""
        known = np.concatenate([features, more]), np.concatenate([labels, pseudo_labels])
        members = _final_members(seed)
        voters = [fit_voter(member, *known, classes=len(classes), seed=seed) for member in members]
        return np.mean([voter.opinion(rows).scores for voter in voters], axis=0)

    def score(more: np.ndarray, pseudo_labels: np.ndarray) -> dict[str, Any]:
        found = classes[answers(test, more, pseudo_labels).argmax(axis=1)]
        return {"test": float(np.mean(found == split.test.labels))}

    with quietly_on_one_thread():
        plain = answers(unlabeled, unlabeled[:0], labels[:0])
        sure = plain.max(axis=1) >= UDA_CONFIDENCE
        result = {
            "labels": score(unlabeled[:0], labels[:0]),
            "uda": score(
                views.view(unlabeled, np.random.default_rng(seed))[sure], plain[sure].argmax(axis=1)
            ),
        }
        labeller = Labeller(features, labels, unlabeled, views, classes=len(classes), seed=seed)
        votes = {count: labeller.vote(count) for count in (2, VIEWS)}
        examples = labeller.examples(VIEWS)
        for method in VOTING:
            guesses = guess(votes[METHODS[method].views or VIEWS], METHODS[method].settler, examples)
            result[method] = score(unlabeled, guesses.argmax(axis=1))
        true_classes = np.array(
            [dataset.schema.classes.index(c) if c in classes else -1 for c in truth[hidden]]
        )
        result["views"]["close_votes"] = close_vote_counts(votes[VIEWS], examples, true_classes)

    with_hmts = SemiSupervised(settler="surprisingly_popular")
    bundle = fit(dataset, Options(seed=seed, semi_supervised=with_hmts)).bundle
    served, kept = accuracy_of(Model(bundle), split.test), bundle.manifest.pseudo_labels.kept
    result["command"] = {
        "with": served,
        "without": accuracy_of(Model(fit(dataset, Options(seed=seed)).bundle), split.test)
        if kept
        else served,
        "printed": bundle.manifest.figures.rules["verdict"].accuracy.value,
        "kept": kept,
    }
    return result
