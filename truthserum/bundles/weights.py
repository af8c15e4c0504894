"""The verdict's weights as a manifest holds them."""

from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from truthserum.frozen import FrozenModel
from truthserum.rules import Rule
from truthserum.rules.jury import Absences, JuryWeights, VoteWeights
from truthserum.rules.verdict import Weights


def _listed(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) else values


_Vector = Annotated[list[float], BeforeValidator(_listed)]
_Cube = Annotated[list[list[list[float]]], BeforeValidator(_listed)]


class _StoredVotes(FrozenModel):
    tables: _Cube
    slopes: _Vector
    usual: _Vector

    def as_arrays(self) -> VoteWeights:
        return VoteWeights(np.array(self.tables), np.array(self.slopes), np.array(self.usual))


class _StoredAbsences(FrozenModel):
    alone: _StoredVotes
    influence: _Vector
    company: _Vector
    correlation: float

    def as_arrays(self) -> Absences:
        influence, company = np.array(self.influence), np.array(self.company)
        return Absences(self.alone.as_arrays(), influence, company, self.correlation)


class _StoredJury(FrozenModel):
    together: _StoredVotes
    absences: _StoredAbsences | None

    def as_arrays(self) -> JuryWeights:
        absences = None if self.absences is None else self.absences.as_arrays()
        return JuryWeights(self.together.as_arrays(), absences)


class VerdictWeights(FrozenModel):
    """`rules.verdict.Weights`, as lists."""

    voters: _Cube
    rules: dict[Rule, _Vector]
    bias: _Vector
    majority: float = 0.0
    jury: _StoredJury | None = None
    calibrated: bool = True
    scales: _Vector | None = None

    @classmethod
    def of(cls, weights: Weights) -> "VerdictWeights":
        return cls.model_validate(asdict(weights))

    def as_arrays(self) -> Weights:
        return Weights(
            voters=np.array(self.voters).reshape(2, -1, len(self.bias)),
            rules={rule: np.array(weight) for rule, weight in self.rules.items()},
            bias=np.array(self.bias),
            majority=self.majority,
            jury=None if self.jury is None else self.jury.as_arrays(),
            calibrated=self.calibrated,
            scales=None if self.scales is None else np.array(self.scales),
        )
