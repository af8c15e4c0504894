"""Finding out in moments, not after a long fit, that a user's estimator cannot be exported."""

from collections.abc import Sequence

import numpy as np

from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.parity import check_parity
from truthserum_training.export.voter import write_voter
from truthserum_training.panel.families import gives_scores
from truthserum_training.panel.folds import sample_rows
from truthserum_training.panel.members import Member
from truthserum_training.panel.out_of_fold import Rows
from truthserum_training.panel.voters import fit_voter

_TRIAL_ROWS = 200


def refuse_unexportable(panel: Sequence[Member], rows: Rows, seed: int) -> None:
    """Fit, export and check each member on a small sample."""
    sample = sample_rows(rows.labels, max(_TRIAL_ROWS, 20 * rows.classes), np.random.default_rng(seed))
    features, labels = rows.labelled.features[sample], rows.labels[sample]
    for member in panel:
        if not gives_scores(member.estimator):
            raise ExportError(
                f"Voter {member.name!r} cannot be used: it has neither probabilities nor scores."
            )
        try:
            voter = fit_voter(member, features, labels, classes=rows.classes, seed=seed)
            # Written first, since a model that cannot be exported may not give probabilities either.
            write_voter(GraphBuilder(), voter, "features")
            voter.opinion(features[:1])
        except ValueError:
            # It may only want more rows. The real fit will say so if not, and its export is checked too.
            continue
        check_parity([voter], features)
