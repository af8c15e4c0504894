"""One version of a model against another, on recorded outcomes that neither was trained on."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import orjson

from truthserum.arrays import Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.inference.model import Model
from truthserum.measures.scores import Truth
from truthserum.parsing.words import match_names
from truthserum.tables.nested import cells_at
from truthserum_service.audit.ids import in_utc
from truthserum_service.audit.reading import Filters, Stored, walk_records
from truthserum_service.audit.scoring.biases import CONFIDENCE_ROWS, biases_in_confidence
from truthserum_service.audit.scoring.replay import Replayed, replay
from truthserum_service.audit.scoring.sampling import draws_below
from truthserum_service.audit.scoring.tallies import Case, Counts
from truthserum_service.audit.scoring.weighting import Sample
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import draw_limit


@dataclass
class Excluded:
    """Counts of the outcomes that cannot judge the two versions."""

    trained_on: int = 0
    refused: int = 0
    unrepresentative: int = 0  # they cannot stand for the other decisions of their version, for this `reason`
    reason: str | None = None


@dataclass(frozen=True)
class ReplayedOutcomes:
    """Both versions' answers on the outcomes that can judge them, each weighted by how it was drawn."""

    truth: Truth
    of_candidate: Integers
    of_served: Integers
    left_out: Excluded


def replay_outcomes(
    database: Database, sources: Sequence[Source], span: Filters, *, candidate: Model, served: Model
) -> ReplayedOutcomes:
    """The objective is the served version's, so that a candidate cannot choose what it is judged by."""
    # A bundle of format 1 does not know its training rows, but cannot have seen a later decision.
    starts = [model.manifest.created for model in (candidate, served) if model.manifest.format_version == 1]
    if span.since is not None:
        starts.append(in_utc(span.since))
    filters = replace(span, since=max(starts, default=None))
    known = ClassFinder(served.classes)
    classes = [*served.classes, *(label for label in candidate.classes if known.position(label) is None)]
    finder = ClassFinder(classes)

    def position(label: str | None) -> int:
        found = finder.position(label)
        return len(classes) if found is None else found

    rows, inputs, weights, left_out = [], [], [], Excluded()
    for source in sources:
        for weight, new, old in _weighted(database, source, filters, candidate, served, left_out):
            rows.append([position(label) for label in (new.outcome, new.label, old.label)])
            inputs.append((new.fingerprint, old.fingerprint))
            weights.append(weight)
    outcomes, of_candidate, of_served = np.array(rows, dtype=np.int64).reshape(-1, 3).T
    truth = Truth(
        labels=outcomes,
        classes=classes,
        objective=served.manifest.objective,
        groups=_observations(inputs, outcomes.tolist()),
        weights=np.array(weights) / min(weights, default=1),
    )
    return ReplayedOutcomes(truth, of_candidate, of_served, left_out)


def _observations(inputs: Sequence[Hashable], outcomes: Sequence[int]) -> Integers:
    """(rows,): the same number for the rows of one item that was decided many times.

    Equal inputs with different outcomes are different items, as where a small jury has few ways to vote.
    """
    labels = Counter(own for own, _ in set(zip(inputs, outcomes, strict=True)))
    last = {own: row for row, own in enumerate(inputs) if labels[own] == 1}
    return np.array([last.get(own, row) for row, own in enumerate(inputs)], dtype=np.int64)


def _weighted(
    database: Database, source: Source, filters: Filters, candidate: Model, served: Model, left_out: Excluded
) -> list[tuple[float, Replayed, Replayed]]:
    """One source's usable outcomes, as a sample of its decisions. The others are counted in `left_out`."""
    tally, usable = Counts(database, source, filters), list[tuple[Case, Replayed, Replayed]]()
    cases = Counter({case: count for case, count in tally.cases.items() if case.outcome is None})
    served_voters = served.manifest.table_schema.outside_voters
    new_voters = [one for one in candidate.manifest.table_schema.outside_voters if one not in served_voters]
    for batch in walk_records(database, source, replace(filters, has_outcome=True)):
        for record, new, old in zip(batch, replay(candidate, batch), replay(served, batch), strict=True):
            case = tally.case_of(record, orjson.loads(record.decision))
            if new.label is None or old.label is None or _predates(record, new_voters):
                left_out.refused += 1
            elif new.trained_on or old.trained_on:
                left_out.trained_on += 1
            else:
                usable.append((case, new, old))
                cases[case] += 1
                continue
            cases[case._replace(outcome=None, drawn=False)] += 1
    if not usable:
        return []
    # Both versions answer the same rows, so a time with no usable outcome favours neither.
    starts = {case.start for case, _, _ in usable}
    fair = draws_below(database, source, filters, draw_limit(CONFIDENCE_ROWS, cases.total()))
    sample = Sample(
        [(case, count) for case, count in cases.items() if case.start in starts],
        source.trained.table_schema.classes,
        biases_in_confidence(database, source, filters, tally, list(fair)),
    )
    if sample.reason:
        left_out.unrepresentative += len(usable)
        left_out.reason = left_out.reason or sample.reason
        return []
    weights = dict(zip(sample.cases, sample.weights.tolist(), strict=True))
    return [(weights[case], new, old) for case, new, old in usable]


def _predates(record: Stored, new_voters: list[str]) -> bool:
    """A version is not judged on a row that carries none of the voters that it adds."""
    if not new_voters:
        return False
    row = orjson.loads(record.input)
    return not (match_names(new_voters, row) or cells_at(row, new_voters))
