"""Nearest-neighbour search that settles ties as the panel graph does."""

import numpy as np

from truthserum.arrays import Floats, Integers, in_chunks

TIE_BREAK = 1e-10
"""Added to a squared distance once for each position, so that among equally near rows the first wins.

Categories make such ties common, and rounding would settle them differently from batch to batch.
"""

_CELLS_AT_ONCE = 2**22


def ranking_offsets(reference: Floats) -> Floats:
    """(reference rows,): less twice a row's product with each reference row, this ranks them by distance."""
    offsets: Floats = np.square(reference, dtype=np.float64).sum(axis=1) + TIE_BREAK * np.arange(
        len(reference)
    )
    return offsets


def nearest(
    rows: Floats, reference: Floats, count: int, *, leave_out: bool = False
) -> tuple[Floats, Integers]:
    """Distances to the `count` nearest reference rows and their positions, both (rows, count).

    With `leave_out`, `reference` starts with `rows`, and no row is its own neighbour.
    """
    offsets, doubled = ranking_offsets(reference), -2 * reference.astype(np.float64).T
    positions = np.empty((len(rows), count), dtype=np.int64)
    distances = np.empty((len(rows), count), dtype=np.float32)
    for chunk in in_chunks(len(rows), max(1, _CELLS_AT_ONCE // len(reference))):
        ranks = rows[chunk].astype(np.float64) @ doubled
        ranks += offsets
        if leave_out:
            np.fill_diagonal(ranks[:, chunk], np.inf)
        found = np.argpartition(ranks, count - 1, axis=1)[:, :count]
        positions[chunk] = np.take_along_axis(
            found, np.take_along_axis(ranks, found, axis=1).argsort(), axis=1
        )
        # The product form leaves equal rows a little apart, which 1 / distance would blow up.
        distances[chunk] = np.linalg.norm(reference[positions[chunk]] - rows[chunk, None], axis=2)
    return distances, positions
