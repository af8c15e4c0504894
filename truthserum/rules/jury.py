"""A jury's part in the verdict: the evidence of voters that give a vote rather than probabilities."""

from dataclasses import dataclass

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN


@dataclass(frozen=True)
class JuryWeights:
    """What each vote of each voter adds to the score of each class."""

    tables: Floats  # (voters, vote, class)

    def evidence(self, voters: Integers, votes: Integers, probability: Floats | None) -> Floats:
        """(rows, columns, classes). The arguments are (rows, columns), and an abstention adds nothing."""
        evidence: Floats = self.tables[voters, votes] * (votes != ABSTAIN)[:, :, None]
        return evidence
