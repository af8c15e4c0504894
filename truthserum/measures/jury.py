"""What is known of the voters that the user brought."""

from truthserum.frozen import FrozenModel


class Mistake(FrozenModel):
    """The voter says `vote` on this share of the rows that are `true`."""

    true: str
    vote: str
    share: float


class Juror(FrozenModel):
    name: str
    votes: int
    accuracy: float | None
    mistakes: list[Mistake]  # its commonest


class JuryFigures(FrozenModel):
    """Unless they are `measured` on true labels, accuracies and mistakes are estimated from the votes."""

    measured: bool
    jurors: list[Juror]  # the most accurate first
    copies: list[list[str]]
