"""Which columns matter to a model overall."""

import numpy as np

from truthserum.arrays import take_rows
from truthserum.bundles.files import Bundle
from truthserum.encoding.baseline import baseline_rows
from truthserum.encoding.rows import Encoded
from truthserum.inference.model import Model

_MOST_ROWS = 100
_FEWEST_ROWS = 10
_CELLS = 5000
"""A row's reasons take longer the wider the table is, so a wide table gets fewer rows."""


def column_importance(bundle: Bundle, training: Encoded | None = None) -> dict[str, float]:
    """Each column's mean absolute contribution, largest first. It is empty where that would say nothing.

    Without the `training` rows the baseline's stand in, but those hold no texts, images or votes.
    """
    manifest, schema = bundle.manifest, bundle.manifest.table_schema
    columns = len(schema.columns)
    rows = min(_CELLS // columns, _MOST_ROWS)
    if manifest.verdict is None or columns == 1 or rows < _FEWEST_ROWS:
        return {}
    model = Model(bundle)
    if training is not None:
        sample = np.random.default_rng(manifest.seed).permutation(len(training))[:rows]
        return model.importance(take_rows(training, sample), rows)
    if len(manifest.profile.columns) < columns:
        return {}
    return model.importance(model.encoder.encode_rows(baseline_rows(schema, manifest.profile)), rows)
