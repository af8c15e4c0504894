"""A column's own network, which stands in front of the panel."""

from dataclasses import dataclass

from truthserum.arrays import Floats


@dataclass(frozen=True)
class ColumnNetwork:
    """`graph` turns one row's `cell` into `features` and a head's `probabilities`, which vote."""

    graph: bytes
    held_out: Floats  # (labelled rows, classes): for a fold's test rows, from a head that did not see them
