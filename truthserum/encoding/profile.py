"""How the training rows were spread, so that served rows can be compared with them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.encoding.columns import NO_FEATURE, LevelCoder
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.rows import Encoded, RowWarning
from truthserum.encoding.schema import DateColumn, NumberColumn, Schema
from truthserum.frozen import FrozenModel
from truthserum.parsing.dates import date_text

_BINS = 10
_DISAGREEMENT_EDGES = [0.001, 0.205, 0.355]
_DISAGREEMENT_BINS = ["unanimous", "up to 20%", "20% to 35%", "over 35%"]

_Warnings = Sequence[Sequence[RowWarning]]


class Spread(FrozenModel):
    """Training's share of rows in each of some named bins. `edges` part the bins of a quantity."""

    bins: list[str]
    shares: list[float]
    edges: list[float] = []


class ColumnSpread(Spread):
    """The last bin is `missing`. In a category, the one before it takes rare and unseen values."""

    name: str
    kind: Literal["number", "date", "category", "boolean"]


class Profile(FrozenModel):
    """`disagreement` is the share of the votes cast that the majority did not get."""

    rows: int
    columns: list[ColumnSpread]
    disagreement: Spread


def profile_of(schema: Schema, encoded: Encoded, posterior: Floats) -> Profile:
    """From the training rows, and the panel's out-of-fold posterior, (rows, classes)."""
    binner = _Binner(_encoder_of_binned(schema), encoded.features, encoded.warnings)
    columns = []
    for column in schema.columns:
        edges: list[float] = []
        if isinstance(column, NumberColumn | DateColumn):
            edges = _edges(binner.quantities(column)[~binner.flagged(column.name, "missing")])
            bins = _ranges([date_text(edge) if column.kind == "date" else f"{edge:.6g}" for edge in edges])
        elif column.kind == "category" or column.kind == "boolean":
            bins = [*binner.levels(column.name), "other"]
        else:
            continue
        counts = np.bincount(binner.bins(column.name, edges, len(bins) + 1), minlength=len(bins) + 1)
        columns.append(
            ColumnSpread(
                name=column.name,
                kind=column.kind,
                bins=[*bins, "missing"],
                shares=_shares(counts),
                edges=edges,
            )
        )
    disagreement = _count(1 - posterior.max(axis=1), _DISAGREEMENT_EDGES)
    return Profile(
        rows=len(encoded),
        columns=columns,
        disagreement=Spread(bins=_DISAGREEMENT_BINS, shares=_shares(disagreement), edges=_DISAGREEMENT_EDGES),
    )


def bin_rows(profile: Profile, schema: Schema, rows: Sequence[Mapping[str, Any]]) -> dict[str, Integers]:
    """For each profiled column, the bin of each of these rows. They are rows that were served."""
    encoder = _encoder_of_binned(schema)
    encoded = encoder.encode_rows(rows)
    return bin_features(profile.columns, encoder, encoded.features, encoded.warnings)


def bin_features(
    columns: Sequence[ColumnSpread], encoder: Encoder, features: Floats, warnings: _Warnings
) -> dict[str, Integers]:
    """As `bin_rows`, for rows that this encoder has read."""
    binner = _Binner(encoder, features, warnings)
    return {spread.name: binner.bins(spread.name, spread.edges, len(spread.bins)) for spread in columns}


def bin_disagreement(profile: Profile, disagreement: Sequence[float] | Floats) -> Integers:
    """The bin of each of these values, which are 1 - the top posterior."""
    return np.searchsorted(profile.disagreement.edges, disagreement)


def _encoder_of_binned(schema: Schema) -> Encoder:
    """It gives the same features as the whole schema's, and needs no file of the bundle."""
    binned = [c for c in schema.columns if c.kind in ("number", "date", "category", "boolean")]
    return Encoder(schema.model_copy(update={"columns": binned}))


class _Binner:
    """Bins encoded rows, so that a cell's bin follows from the one reading that the voters get."""

    def __init__(self, encoder: Encoder, features: Floats, warnings: _Warnings) -> None:
        self._columns = {column.name: column for column in encoder.schema.columns}
        self._features = {name: features[:, span] for name, span in encoder.spans.items()}
        self._coders = {coder.name: coder for coder in encoder.coders if isinstance(coder, LevelCoder)}
        self._rows = len(features)
        self._warned: dict[tuple[str, str], list[int]] = {}
        for row, own in enumerate(warnings):
            for warning in own:
                self._warned.setdefault((warning.column, warning.code), []).append(row)

    def flagged(self, name: str, code: str) -> np.ndarray[Any, np.dtype[np.bool_]]:
        flags = np.zeros(self._rows, dtype=np.bool_)
        flags[self._warned.get((name, code), [])] = True
        return flags

    def quantities(self, column: NumberColumn | DateColumn) -> Floats:
        scaled = self._features[column.name][:, 0].astype(np.float64)
        if isinstance(column, DateColumn):
            return scaled * column.parts[0].scale + column.parts[0].centre
        return scaled * column.scale + column.median

    def levels(self, name: str) -> list[str]:
        """The levels that have a bin of their own."""
        column, levels = self._columns[name], self._coders[name].levels
        return levels[: min(column.common, _BINS)] if column.kind == "category" else levels

    def bins(self, name: str, edges: Sequence[float], bins: int) -> Integers:
        column = self._columns[name]
        if isinstance(column, NumberColumn | DateColumn):
            found = np.searchsorted(edges, self.quantities(column))
        else:
            coder = self._coders[name]
            by_feature = np.full(coder.width - NO_FEATURE, bins - 2)
            by_feature[coder.level_features[: bins - 2]] = np.arange(bins - 2)
            found = by_feature[coder.features_in(self._features[name])]
            found[self.flagged(name, "unseen")] = bins - 2
        found[self.flagged(name, "missing")] = bins - 1
        return found


def _edges(values: Floats) -> list[float]:
    """About deciles, each halfway between two values so that rounding moves no value across."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return []
    below = np.searchsorted(distinct, np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))
    below = np.unique(np.minimum(below, len(distinct) - 2))
    edges: list[float] = ((distinct[below] + distinct[below + 1]) / 2).tolist()
    return edges


def _ranges(edges: Sequence[str]) -> list[str]:
    if not edges:
        return ["any"]
    return [f"up to {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"]


def _count(values: Floats, edges: Sequence[float]) -> Integers:
    return np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)


def _shares(counts: Integers) -> list[float]:
    shares: list[float] = (counts / max(counts.sum(), 1)).tolist()
    return shares
