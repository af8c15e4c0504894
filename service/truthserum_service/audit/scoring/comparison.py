"""One version of a model against another, on recorded outcomes that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.encoding.schema import ClassFinder
from truthserum.inference.model import Model
from truthserum.measures.figures import SIGNIFICANCE, Estimate
from truthserum.measures.scores import Truth
from truthserum_service.audit.reading import Filters, walk_records
from truthserum_service.audit.scoring.replay import replay
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database


@dataclass(frozen=True)
class VersionComparison:
    """Scores and the gain are by the candidate's objective. An input that a version refuses is a mistake."""

    rows: int
    trained_on: int
    refused: int
    candidate_score: float
    served_score: float
    gain: Estimate
    p_value: float

    @property
    def won(self) -> bool:
        return self.gain.value > 0 and self.p_value < SIGNIFICANCE


def compare_versions(
    database: Database, sources: Sequence[Source], candidate: Model, served: Model
) -> VersionComparison | int:
    """If no outcome is left to compare them on, how many were left out."""
    # A bundle of format 1 does not know its training rows, but cannot have seen a later decision.
    blind = [model.manifest.created for model in (candidate, served) if model.manifest.format_version == 1]
    filters = Filters(all=True, has_outcome=True, since=max(blind, default=None))
    classes, finder = candidate.classes, ClassFinder(candidate.classes)

    def position(label: str | None) -> int:
        found = None if label is None else finder.position(label)
        return len(classes) if found is None else found

    rows, groups, trained_on, refused = [], [], 0, 0
    for source in sources:
        for batch in walk_records(database, source, filters):
            for new, old in zip(replay(candidate, batch), replay(served, batch), strict=True):
                if new.trained_on or old.trained_on:
                    trained_on += 1
                else:
                    refused += new.label is None
                    rows.append([position(label) for label in (new.outcome, new.label, old.label)])
                    groups.append(old.fingerprint or new.fingerprint)
    if not rows:
        return trained_on
    outcomes, of_candidate, of_served = np.array(rows).T
    # One input that was decided many times is one observation.
    alike = np.array(groups, dtype=np.uint64).astype(np.int64)
    truth = Truth(labels=outcomes, classes=classes, objective=candidate.manifest.objective, groups=alike)
    comparison = truth.compare(of_candidate, of_served)
    return VersionComparison(
        rows=len(rows),
        trained_on=trained_on,
        refused=refused,
        candidate_score=truth.score(of_candidate).value,
        served_score=truth.score(of_served).value,
        gain=comparison.gain,
        p_value=comparison.p_value,
    )
