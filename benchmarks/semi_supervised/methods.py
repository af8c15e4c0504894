"""The methods that are compared, on tables and on networks alike."""

from dataclasses import dataclass

import numpy as np

from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.semi_supervised.pseudo_labels import Examples, Settler, guess, is_close
from truthserum_training.semi_supervised.settings import TEXT_ENCODER

UDA_CONFIDENCE = 0.8


@dataclass(frozen=True)
class Method:
    title: str
    settler: Settler = "mean"
    views: int | None = None  # None is the paper's M: 5, or 3 for text


METHODS = {
    "labels": Method("Labels alone"),
    "uda": Method("UDA"),
    "two_views": Method("2 views", views=2),
    "views": Method("M views"),
    "hmts": Method("HMTS", "surprisingly_popular"),
    "dmts": Method("DMTS", "dmts"),
}
VOTING = ("two_views", "views", "hmts", "dmts")


@dataclass(frozen=True)
class Size:
    """Of the networks' runs. The defaults are those of `train`, with the paper's amounts of labels."""

    steps: int | None = None
    batch: int | None = None  # of labelled rows; that of unlabeled rows keeps its ratio to it
    labels: int | None = None
    image_size: int = 32
    text_encoder: str = TEXT_ENCODER


def close_vote_counts(views: PanelVotes, examples: Examples, truth: np.ndarray) -> dict[str, int]:
    """How many votes of M views are close, and how many of those each method labels rightly."""
    close = is_close(views.count)
    guesses = {name: guess(views, METHODS[name].settler, examples) for name in VOTING[1:]}
    guesses["two_views"] = views.probabilities[:, :2].mean(axis=1)
    right = {name: int((found.argmax(axis=1) == truth)[close].sum()) for name, found in guesses.items()}
    return {"rows": len(truth), "close": int(close.sum()), **right}
