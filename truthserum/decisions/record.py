"""A decision's evidence as it is recorded, so that it can be explained without its bundle.

A line of JSON names the classes, voters and guards, and lists the type and shape of some arrays. The row's
part of each array follows in binary. A type says what its values mean: a signed integer is the position of a
class, or -1 for none, and an unsigned one counts ten-thousandths.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from truthserum.decisions.batch import Decisions
from truthserum.decisions.json_rows import json_rows
from truthserum.decisions.reply import Decision, Replies, read_reply, replies_of
from truthserum.encoding.rows import RowWarning
from truthserum.rules import RULES, Rule
from truthserum.rules.definition import named
from truthserum.rules.guard import Guard

_Array = tuple[str, str, tuple[int, ...]]
"""A name, a little-endian numpy type, and the shape of one row's part."""

_FIXED_POINT = 10_000
_OWN_ARRAYS = (
    "votes",
    "probabilities",
    "margins",
    "strengths",
    "against",
    "contributions",
    "of_costs",
    "refer_below",
)


@dataclass(kw_only=True)
class RecordedEvidence:
    """The evidence of one decision, in parallel lists. A part that does not apply is None."""

    classes: list[str]
    voters: list[str | None]  # None pads an item that has fewer voters than the others of its request
    guards: dict[Rule, Guard]
    votes: list[str | None]
    probabilities: list[list[float]] | None = None  # for each voter and class
    margins: list[float]  # in the order of `guards`
    strengths: list[float]
    against: str | None = None  # this and the next three are as in `Account`
    weighed_rules: list[Rule] = field(default_factory=list)
    contributions: list[float] | None = None
    of_costs: float = 0.0
    refer_below: float | None = None  # this row's limit on confidence
    findings: dict[str, Any]  # what the rules' definitions have recorded


@dataclass(frozen=True)
class Answers:
    """Some rows' decisions, as they are served and recorded."""

    replies: Replies
    evidence: list[bytes]

    def read(self) -> tuple[list[Decision], list[RecordedEvidence]]:
        return list(map(read_reply, json_rows(self.replies))), list(map(read_evidence, self.evidence))


def answers_of(
    decisions: Decisions,
    classes: Sequence[str],
    voters: Sequence[str],
    refs: Sequence[str | None] | None = None,
    warnings: Sequence[tuple[RowWarning, ...]] | None = None,
) -> Answers:
    replies = replies_of(decisions, classes, refs=refs, warnings=warnings)
    return Answers(replies, _pack_evidence(decisions, classes, voters))


def read_evidence(packed: bytes) -> RecordedEvidence:
    heading, _, binary = packed.partition(b"\n")
    names = orjson.loads(heading)
    listed = tuple((name, kind, tuple(shape)) for name, kind, shape in names.pop("arrays"))
    row = np.frombuffer(binary, _row_type(listed))
    arrays = {name: _values(row[name], names["classes"])[0] for name, _, _ in listed}
    names["guards"] = {rule: Guard(**limits) for rule, limits in names["guards"].items()}
    own = {name: arrays.pop(name) for name in _OWN_ARRAYS if name in arrays}
    return RecordedEvidence(**names, **own, findings=arrays)


def _pack_evidence(decisions: Decisions, classes: Sequence[str], voters: Sequence[str]) -> list[bytes]:
    arrays = _arrays(decisions, len(classes))
    listed = tuple([(name, kind, values.shape[1:]) for name, (kind, values) in arrays.items()])
    packed = np.empty(len(decisions), _row_type(listed))
    for name, (_, values) in arrays.items():
        packed[name] = values
    rows: list[bytes] = packed.view(f"V{packed.itemsize}").tolist()
    names = {
        "classes": classes,
        "guards": {rule: ruling.guard for rule, ruling in decisions.rulings.items()},
        "weighed_rules": () if decisions.account is None else decisions.account.rules,
        "arrays": listed,
    }

    def heading(own_voters: Sequence[str | None]) -> bytes:
        return orjson.dumps(names | {"voters": own_voters}, option=orjson.OPT_APPEND_NEWLINE)

    if (positions := decisions.evidence.voters) is None:
        return list(map(heading(voters).__add__, rows))
    return [heading(own) + row for own, row in zip(named(positions, voters), rows, strict=True)]


def _arrays(decisions: Decisions, classes: int) -> dict[str, tuple[str, NDArray[Any]]]:
    """Each array with the type that it is stored as."""
    evidence, account, rulings = decisions.evidence, decisions.account, decisions.rulings.values()
    label = np.min_scalar_type(-classes).str
    # These two are compared with their guards' limits, so they keep every digit.
    checks = np.array([(ruling.margin, ruling.strength) for ruling in rulings]).reshape(-1, 2, len(decisions))
    arrays: dict[str, tuple[str, NDArray[Any]]] = {
        "votes": (label, evidence.count.votes),
        "margins": ("<f8", checks[:, 0].T),
        "strengths": ("<f8", checks[:, 1].T),
    }
    if evidence.probabilities.size and decisions.probabilities is not None:
        arrays["probabilities"] = "<u2", np.rint(evidence.probabilities * _FIXED_POINT)
    if account is not None:
        arrays["against"] = label, account.against
        arrays["contributions"] = "<f8", account.contributions
        arrays["of_costs"] = "<f8", account.of_costs
    if (limits := decisions.limits) is not None:
        arrays["refer_below"] = "<f8", limits
    for rule, found in evidence.findings.items():
        for name, values in RULES[rule].recorded(found).items():
            arrays[name] = label if values.dtype.kind == "i" else "<f4", values
    return arrays


@lru_cache(maxsize=256)
def _row_type(arrays: tuple[_Array, ...]) -> np.dtype[Any]:
    return np.dtype(list(arrays))


def _values(stored: NDArray[Any], classes: Sequence[str]) -> Any:
    if stored.dtype.kind == "i":
        return named(stored, classes)
    if stored.dtype.kind == "u":
        return (stored / _FIXED_POINT).tolist()
    # As JSON, a float32 has only the digits that it holds, and NaN is null.
    return orjson.loads(orjson.dumps(stored.copy(), option=orjson.OPT_SERIALIZE_NUMPY))
