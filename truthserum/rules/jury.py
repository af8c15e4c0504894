"""A jury's part in the verdict: the evidence of voters that give a vote rather than probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN, ballots


def sureness(probability: Floats) -> Floats:
    """The log-odds of a vote's stated probability, drawn in beyond about 4, since many voters just say 1."""
    bounded = probability.clip(1e-9, 1 - 1e-9)
    scaled: Floats = 4 * np.arcsinh(np.log(bounded / (1 - bounded)) / 4)
    return scaled


@dataclass(frozen=True)
class VoteWeights:
    """What each vote of each voter adds to the score of each class."""

    tables: Floats  # (voters, vote, class)
    slopes: Floats  # (voters,): what a unit of sureness adds to the class that was voted for; never negative
    usual: Floats  # (voters,): the sureness that adds nothing, as for a vote with no probability

    def evidence(self, voters: Integers, votes: Integers, probability: Floats | None) -> Floats:
        """(rows, columns, classes). The arguments are (rows, columns), and an abstention adds nothing."""
        evidence: Floats = self.tables[voters, votes] * (votes != ABSTAIN)[:, :, None]
        if probability is not None and self.slopes.any():
            surer = np.nan_to_num(sureness(probability) - self.usual[voters]) * self.slopes[voters]
            evidence += surer[:, :, None] * ballots(votes, evidence.shape[2])
        return evidence

    def times(self, factor: float) -> "VoteWeights":
        return VoteWeights(factor * self.tables, factor * self.slopes, self.usual)


@dataclass(frozen=True)
class Absences:
    """Voters repeat one another, so a vote says more when others are absent, and most when it is alone."""

    alone: VoteWeights
    influence: Floats  # (voters,): how far each moves the scores of the whole jury
    company: Floats  # (voters,): the influence of the others that usually vote beside it
    correlation: float  # between the errors of two voters

    def absent_share(self, voters: Integers, votes: Integers) -> Floats:
        """(rows,): the share of the influence that usually votes and here did not."""
        voted = votes != ABSTAIN
        present = (self.influence[voters] * voted).sum(axis=1)
        usual = ((self.influence + self.company)[voters] * voted).sum(axis=1)
        share: Floats = np.maximum(1 - present * voted.sum(axis=1) / np.maximum(usual, 1e-12), 0)
        return share

    def lone_share(self, voters: Integers, votes: Integers) -> Floats:
        """(rows, columns): how far each vote counts as it would alone. It is 0 in its usual company."""
        voted = votes != ABSTAIN
        influence = self.influence[voters] * voted
        missing = 1 - (influence.sum(axis=1, keepdims=True) - influence) / self.company[voters]
        peers = np.maximum(voted.sum(axis=1, keepdims=True) - 1, 0)
        share: Floats = np.maximum(missing, 0) / (1 + self.correlation * peers)
        return share


@dataclass(frozen=True)
class JuryWeights:
    """`absences` is learned only from true labels."""

    together: VoteWeights
    absences: Absences | None = None

    def evidence(self, voters: Integers, votes: Integers, probability: Floats | None) -> Floats:
        """As `VoteWeights.evidence`, allowing for the voters that did not vote on each row."""
        evidence = self.together.evidence(voters, votes, probability)
        if self.absences is not None:
            share = self.absences.lone_share(voters, votes)[:, :, None]
            evidence += share * (self.absences.alone.evidence(voters, votes, probability) - evidence)
        return evidence

    def times(self, factor: float) -> "JuryWeights":
        absences = self.absences
        if absences is not None:
            absences = replace(absences, alone=absences.alone.times(factor))
        return JuryWeights(self.together.times(factor), absences)
