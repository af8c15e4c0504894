"""Deciding recorded inputs again: on their own bundle as a check, or on another to preview a rollout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from truthserum.bundles.training_rows import fingerprints
from truthserum.decisions.record import answers_of
from truthserum.errors import InputError
from truthserum.inference.model import SCORE_TOLERANCE, Model
from truthserum_service.audit import format_2
from truthserum_service.audit.reading import Stored

_UNCOMPARED = ("id", "ref", "warnings", "reasons", "asked", "cost")


@dataclass(frozen=True)
class Replayed:
    """`label` is None where the model refused the input."""

    id: str
    recorded_label: str
    label: str | None
    outcome: str | None
    differences: list[str]
    trained_on: bool = False
    fingerprint: int = 0  # equal inputs have the same


def replay(model: Model, records: Sequence[Stored]) -> list[Replayed]:
    runs = groupby(records, lambda record: record.in_format_2)
    return [replayed for _, run in runs for replayed in _replay_one_format(model, list(run))]


def _replay_one_format(model: Model, records: Sequence[Stored]) -> list[Replayed]:
    try:
        encoded = model.encoder.encode_rows([orjson.loads(record.input) for record in records])
    except InputError as error:
        if len(records) > 1:
            return [replayed for record in records for replayed in replay(model, [record])]
        (record,) = records
        label = orjson.loads(record.decision)["label"]
        return [Replayed(record.id, label, None, record.outcome, [f"refused: {error.message}"])]
    decisions = model.decide(encoded)
    if records[0].in_format_2:
        decisions = format_2.as_recorded(decisions)
    answers = answers_of(decisions, model.classes, model.voters).read()
    replayed = []
    learned = model.trained_on(encoded)
    known = zip(
        [False] * len(records) if learned is None else learned.tolist(),
        fingerprints(encoded).tolist(),
        strict=True,
    )
    for record, decision, evidence, about in zip(records, *answers, known, strict=True):
        if (asking := record.asking()) is not None and asking.fell_short:
            decision.referred = True
        recorded = _comparable(record.decision, record.evidence().votes)
        found = _comparable(orjson.dumps(decision), evidence.votes)
        differences = list(_differences(recorded, found))
        replayed.append(
            Replayed(record.id, recorded["label"], decision.label, record.outcome, differences, *about)
        )
    return replayed


def _comparable(decision: str | bytes, votes: Sequence[str | None]) -> dict[str, Any]:
    parts = {name: part for name, part in orjson.loads(decision).items() if name not in _UNCOMPARED}
    return {**parts, "votes": votes}


def _differences(recorded: Any, found: Any, path: str = "") -> Iterator[str]:
    """Scores may move a little from one batch or processor to another. Nothing else may."""
    if isinstance(recorded, Mapping) and isinstance(found, Mapping):
        for name, part in recorded.items():
            yield from _differences(part, found.get(name), f"{path}.{name}" if path else name)
    elif isinstance(recorded, float) and isinstance(found, float):
        if abs(recorded - found) > SCORE_TOLERANCE:
            yield f"{path}: {recorded:.4f} -> {found:.4f}"
    elif recorded != found:
        yield f"{path}: {recorded!r} -> {found!r}"
