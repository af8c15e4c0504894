"""Views of a text that need no model."""

from collections.abc import Sequence

import numpy as np

_DROPPED = 0.15
_REPEATED = 0.05
_REACH = 2.0
"""Two words can change places only if they are less than this far apart."""


def edited(texts: Sequence[str], views: int, seed: int) -> list[list[str]]:
    """For each view, each text with some words dropped, some repeated and some neighbours swapped."""
    random = np.random.default_rng(seed)
    return [[_edit(text, random) for text in texts] for _ in range(views)]


def _edit(text: str, random: np.random.Generator) -> str:
    words = text.split()
    copies = random.choice(3, len(words), p=[_DROPPED, 1 - _DROPPED - _REPEATED, _REPEATED])
    kept = np.repeat(np.arange(len(words)), copies)
    order = np.argsort(kept + random.uniform(0, _REACH, len(kept)))
    return " ".join(words[position] for position in kept[order]) or text
