"""Decisions against true labels: the figures, and how to say them."""

from truthserum_training.evaluation.measuring import UNSEEN, measure
from truthserum_training.evaluation.tables import breakdown, summary
from truthserum_training.evaluation.wording import headline

__all__ = ["UNSEEN", "breakdown", "headline", "measure", "summary"]
