"""What training needs to know of any of the user's own voters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from truthserum.arrays import Floats, Integers
from truthserum.bundles.manifest import OwnGraph
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import ClassFinder, Form, Schema
from truthserum.errors import InputError
from truthserum.parsing import listed, shown


@dataclass(frozen=True, kw_only=True)
class OwnVoter:
    """With no `graph`, its columns hold its probabilities."""

    name: str
    inputs: dict[str, str]  # from each of the graph's inputs to its column
    forms: dict[str, Form]  # by column
    labels: Sequence[Any]  # the class that each of its probabilities is for
    graph: bytes | None = None
    output: str | None = None
    refit: Callable[[Integers, Integers], Floats] | None = None
    """For one that training fits: its probabilities on some rows of the table, after learning from others."""

    may_have_seen_rows: bool = True
    """False if training fits all of it, or if the user says that it has not."""

    def entry(self, file: str, classes: Sequence[str]) -> OwnGraph:
        """Raises InputError unless each of its labels is another of the `classes`."""
        found = [ClassFinder(classes).position(label) for label in self.labels]
        positions = [position for position in found if position is not None]
        if len(set(positions)) < len(found):
            raise InputError(
                f"Voter {shown(self.name)} gives probabilities for {listed(list(map(str, self.labels)))}, "
                f"and the classes are {listed(classes)}: each must be for another of those."
            )
        return OwnGraph(
            file=file if self.graph else None,
            inputs=self.inputs,
            output=self.output,
            classes=positions,
            blank_score_is_zero=False,
        )


def declared_unseen(voters: Sequence[OwnVoter], names: Sequence[str]) -> list[OwnVoter]:
    """With the user's word that the voters of these `names` have not learned from the training rows."""
    if unknown := [name for name in names if name not in {voter.name for voter in voters}]:
        raise InputError(
            f"The rows are said to be unseen by {listed(unknown)}, but no fitted voter has that name."
        )
    return [replace(voter, may_have_seen_rows=False) if voter.name in names else voter for voter in voters]


def forms_of(voters: Iterable[OwnVoter]) -> dict[str, Form]:
    """How each column is passed to them."""
    forms: dict[str, Form] = {}
    for voter in voters:
        for column, form in voter.forms.items():
            if forms.setdefault(column, form) != form:
                raise InputError(f"One voter takes {shown(column)} as a number, and another as a word.")
    return forms


def passed_columns(schema: Schema, rows: Encoded) -> dict[str, Any]:
    """The cells of each column that is passed to them."""
    names = schema.passed_as("number") + schema.passed_as("word")
    return dict(zip(names, [*rows.numbers.T, *rows.words.T], strict=True))


def files_of(
    voters: Sequence[OwnVoter], classes: Sequence[str]
) -> tuple[dict[str, OwnGraph], Mapping[str, bytes]]:
    """The manifest's entries and the bundle's files, which are numbered since a name may be anything."""
    names = [f"voter-{number}.onnx" for number in range(1, len(voters) + 1)]
    pairs = list(zip(voters, names, strict=True))
    entries = {voter.name: voter.entry(file, classes) for voter, file in pairs}
    return entries, {file: voter.graph for voter, file in pairs if voter.graph}
