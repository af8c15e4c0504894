"""The levels' effects, as lookups in the panel graph."""

import numpy as np

from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.panel.level_effects import LevelEffects, LevelTable


def write_level_effects(graph: GraphBuilder, effects: LevelEffects, features: str) -> str:
    """The features, with those that `LevelEffects.added_to` adds."""
    if not effects.lookups:
        return features
    rows = [(lookup, _write_rows(graph, lookup, features)) for lookup in effects.lookups]
    total = graph.op("Sum", *(graph.op("Gather", lookup.effects, row) for lookup, row in rows))
    own = (graph.op("Gather", lookup.own, row) for lookup, row in rows)
    return graph.op("Concat", features, total, *own, axis=1)


def _write_rows(graph: GraphBuilder, lookup: LevelTable, features: str) -> str:
    code = None
    for column, values in lookup.columns:
        own = graph.op("Gather", features, integers(column.features), axis=1)
        place = graph.places(
            graph.op("MatMul", own, floats(np.arange(len(column.features)) + 1)), values.tolist()
        )
        code = (
            place
            if code is None
            else graph.op("Add", graph.op("Mul", code, integers(len(values) + 1)), place)
        )
    assert code is not None
    # Every value of a lone column is a level.
    return code if len(lookup.columns) == 1 else graph.places(code, lookup.codes.tolist())
