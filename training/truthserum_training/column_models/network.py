"""A column's own network, which stands in front of the panel."""

from dataclasses import dataclass, field

from truthserum.arrays import Floats

EMBEDDING_DIMENSIONS = 32
EMBEDDING_VARIANCE = 8.0
"""In distances between rows, such a column counts for as much as this many standardised numbers."""


@dataclass(frozen=True)
class Embedded:
    """What a frozen encoder made of the training rows, so that training need not run it on them again."""

    cells: list[Floats]  # of the labelled rows, and then the others
    head: bytes  # the rest of the column's graph, which takes one of these as its `cell`


@dataclass(frozen=True)
class ColumnNetwork:
    """`graph` turns one row's `cell` into `features` and a head's `probabilities`, which vote.

    Either its head is fitted again for each fold, and `held_out` has the answers for the folds' test rows.
    Or it is trained once, and the folds hold out only its `unseen_rows`.
    """

    graph: bytes
    held_out: Floats | None  # (labelled rows, classes)
    unseen_rows: int = 0
    files: dict[str, bytes] = field(default_factory=dict)  # for the bundle, by the names in the schema
    embedded: Embedded | None = None
