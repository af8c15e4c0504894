"""What `train` and the report say of a jury."""

import numpy as np

from truthserum.bundles.manifest import Manifest
from truthserum.measures.jury import JuryFigures
from truthserum.parsing import listed

_MOST_GROUPS = 5


def jury_lines(jury: JuryFigures) -> list[str]:
    """For the terminal. The report has every voter."""
    best = jury.jurors[0]
    lines = [
        f"Near copies, which share their weight: {listed(group)}." for group in jury.copies[:_MOST_GROUPS]
    ]
    if not jury.measured and best.accuracy is not None:
        lines.insert(0, f"The most reliable voter is {best.name!r}, at an estimated {best.accuracy:.1%}.")
    return lines


def vote_weights(manifest: Manifest) -> dict[str, float]:
    """By voter: what its vote adds to the log-odds of its label against another, on average over labels."""
    if manifest.verdict is None or manifest.verdict.jury is None:
        return {}
    tables = manifest.verdict.jury.as_arrays().together.tables
    voters, classes, _ = tables.shape
    leads = np.einsum("vkk->vk", tables)[:, :, None] - tables
    weights = leads.sum(axis=(1, 2)) / (classes * (classes - 1))
    names = [voter.name for voter in manifest.voters[-voters:]]
    return dict(zip(names, weights.tolist(), strict=True))
