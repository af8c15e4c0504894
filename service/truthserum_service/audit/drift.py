"""Drift: how far recorded decisions have moved from the training rows."""

from collections.abc import Sequence

import numpy as np
import orjson
from sqlalchemy import Text, cast, func, select

from truthserum.api.audit import Drift
from truthserum.arrays import Integers
from truthserum.features.profile import bin_disagreement, bin_rows
from truthserum_service.audit.database import Database
from truthserum_service.audit.reading import Filters, ids_of
from truthserum_service.audit.tables import decisions
from truthserum_service.audit.training import Training
from truthserum_service.audit.writing import Source

SAMPLE_ROWS = 1000
_SMALLEST_SHARE = 1e-4
_RANDOM_FROM = 29
"""From this character on an id is random, so ordering by that end draws a fair sample, the same each time."""


def stability_index(counts: Integers, training: Sequence[float]) -> float:
    """The population stability index: the sum over bins of (live - training) * ln(live / training).

    Live shares are pulled towards training's by one row a bin, or a few rows would look like drift.
    """
    expected = np.maximum(training, _SMALLEST_SHARE)
    live = (counts + len(counts) * expected) / (counts.sum() + len(counts))
    return float(((live - expected) * np.log(live / expected)).sum())


def measure_drift(database: Database, source: Source, training: Training, filters: Filters) -> Drift | None:
    ids = ids_of(source.key, [*filters.on_decisions(), *filters.before()])
    sample = ids.order_by(func.substr(cast(decisions.c.id, Text), _RANDOM_FROM)).limit(SAMPLE_ROWS)
    with database.reading() as connection:
        drawn = decisions.c.id.in_(connection.scalars(sample).all())
        found = connection.execute(select(decisions.c.input, decisions.c.decision).where(drawn)).all()
    if not found:
        return None
    profile = training.profile
    posteriors = [orjson.loads(row.decision)["surprisingly_popular"]["posterior"] for row in found]
    disagreement = bin_disagreement(profile, [1 - max(posterior.values()) for posterior in posteriors])
    inputs = bin_rows(profile, training.table_schema, [orjson.loads(row.input) for row in found])
    return Drift(
        rows=len(found),
        disagreement=stability_index(disagreement, profile.disagreement.shares),
        inputs={
            column.name: stability_index(inputs[column.name], column.shares) for column in profile.columns
        },
        unanimous_share=float(disagreement[0] / len(found)),
        training_unanimous_share=profile.disagreement.shares[0],
    )
