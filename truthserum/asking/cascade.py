"""Asking about one row only as many voters as it needs."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from truthserum.arrays import Flags
from truthserum.asking.jury_file import JuryFile
from truthserum.asking.prompts import field_text
from truthserum.decisions.calls import Asking, Call, Stop
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.parsing import listed, shown
from truthserum.parsing.companions import STATED, companion_name
from truthserum.parsing.words import match_names
from truthserum.rules.cascade import too_few


class JuryMismatchError(InputError):
    """A jury file that is not the one that a model was trained on."""


class AskingStopped(Exception):
    """No voter may be asked any more, whatever the row needs."""

    def __init__(self, reason: Stop) -> None:
        self.reason = reason


def check_jury(jury: JuryFile, model: Model, name: str) -> None:
    """What a model knows of a voter holds only for the language model and the prompt that it was shown."""
    if (cascade := model.manifest.cascade) is None:
        raise JuryMismatchError(f"{name} has no cascade: train it with --jury.")
    trained = {voter.name: voter for voter in cascade.voters}
    faults = []
    if absent := [voter for voter in trained if voter not in jury.voters]:
        faults.append(f"it lacks the voter {listed(absent)}")
    for voter, settings in jury.voters.items():
        if voter not in trained:
            faults.append(f"the voter {shown(voter)} is new")
        elif settings.model != (before := trained[voter].model):
            faults.append(f"the model of {shown(voter)} is {shown(settings.model)}, and was {shown(before)}")
        elif jury.prompt_hash(voter) != trained[voter].prompt_hash:
            faults.append(f"the prompt of {shown(voter)} has changed, or the labels or beliefs have")
    if faults:
        raise JuryMismatchError(
            f"The jury file is not the one that {name} was trained on: {'; '.join(faults[:3])}. "
            "Restore it, or run ask and train again."
        )


async def ask_as_needed(
    model: Model,
    voted: Flags,
    lead: float,
    *,
    ask: Callable[[str], Awaitable[Call]] | None,
    lead_after: Callable[[list[Call]], Awaitable[float]],
) -> Asking:
    """Follow the cascade for one row. `ask` is None if the row has no item to ask about.

    `voted` marks the outside voters whose votes came with the row, and `lead` is its lead with those.
    """
    cascade, names = model.cascade, model.manifest.table_schema.outside_voters
    assert cascade is not None
    calls: list[Call] = []
    answers, votes = 0, int(voted.sum())
    for passed, voter in enumerate(cascade.order):
        if voted[voter]:
            answers += 1
            continue
        # A vote that came before its turn may make the row sure, but takes no better voter's place.
        if any(cascade.is_sure(lead, count) for count in range(answers, votes + 1)):
            return Asking(calls, "sure")
        if cascade.has_enough(answers, passed - answers):
            return Asking(calls, "enough_voters")
        if ask is None:
            return Asking(calls, "no_item")
        try:
            calls.append(call := await ask(names[voter]))
        except AskingStopped as stop:
            return Asking(calls, stop.reason)
        if call.vote is not None:
            answers, votes = answers + 1, votes + 1
            if answers < len(cascade.limits):
                lead = await lead_after(calls)
    return Asking(calls, "too_few_answers" if too_few(answers, len(names) - answers) else "no_more_voters")


def item_of(jury: JuryFile, row: Mapping[str, Any]) -> dict[str, str] | None:
    """The text of each column that the prompts name. None if the row has none of it."""
    found = match_names(jury.fields, row)
    item = {field: field_text(field, row[column]) for field, column in found.items()}
    if not any(item.values()):
        return None
    if absent := [field for field in jury.fields if field not in found]:
        raise InputError(f"The jury's prompts need {listed(absent)}, which the row lacks.")
    return item


def with_answers(jury: JuryFile, row: Mapping[str, Any], calls: Iterable[Call]) -> dict[str, Any]:
    """The row as if its caller had sent these votes, which is how it is decided and recorded."""
    found = match_names(list(jury.voters), row)
    answered = dict(row) | {voter: None for voter in jury.voters if voter not in found}
    for call in calls:
        if call.vote is not None:
            answered[found.get(call.voter, call.voter)] = call.vote
            for part in STATED:
                name, value = companion_name(call.voter, part), getattr(call, part)
                if value is not None or name in answered:
                    answered[name] = value
    return answered
