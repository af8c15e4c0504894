"""One version of a model against another, on recorded outcomes that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.inference.model import Model
from truthserum.measures.scores import Truth
from truthserum_service.audit.ids import in_utc
from truthserum_service.audit.reading import Filters, walk_records
from truthserum_service.audit.scoring.replay import replay
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database


@dataclass(frozen=True)
class ReplayedOutcomes:
    """Both versions' answers on the outcomes that can judge them, and counts of those that cannot."""

    truth: Truth
    of_candidate: Integers
    of_served: Integers
    trained_on: int
    refused: int


def replay_outcomes(
    database: Database, sources: Sequence[Source], span: Filters, *, candidate: Model, served: Model
) -> ReplayedOutcomes:
    """The objective is the served version's, so that a candidate cannot choose what it is judged by."""
    # A bundle of format 1 does not know its training rows, but cannot have seen a later decision.
    starts = [model.manifest.created for model in (candidate, served) if model.manifest.format_version == 1]
    if span.since is not None:
        starts.append(in_utc(span.since))
    filters = replace(span, has_outcome=True, since=max(starts, default=None))
    known = ClassFinder(served.classes)
    classes = [*served.classes, *(label for label in candidate.classes if known.position(label) is None)]
    finder = ClassFinder(classes)

    def position(label: str | None) -> int:
        found = finder.position(label)
        return len(classes) if found is None else found

    rows, groups, trained_on, refused = [], [], 0, 0
    for source in sources:
        for batch in walk_records(database, source, filters):
            for new, old in zip(replay(candidate, batch), replay(served, batch), strict=True):
                if new.label is None or old.label is None:
                    refused += 1
                elif new.trained_on or old.trained_on:
                    trained_on += 1
                else:
                    rows.append([position(label) for label in (new.outcome, new.label, old.label)])
                    groups.append(old.fingerprint)
    outcomes, of_candidate, of_served = np.array(rows, dtype=np.int64).reshape(-1, 3).T
    # One input that was decided many times is one observation.
    alike = np.array(groups, dtype=np.uint64).astype(np.int64)
    truth = Truth(labels=outcomes, classes=classes, objective=served.manifest.objective, groups=alike)
    return ReplayedOutcomes(truth, of_candidate, of_served, trained_on, refused)
