"""Outcomes: the true labels of decisions, reported later, and which decisions each one means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, select

from truthserum.api.audit import Outcome, OutcomesReply
from truthserum.arrays import in_chunks
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import Detail, InputError, NotFoundError
from truthserum.parsing import listed, shown
from truthserum_service.audit.ids import is_id, time_of
from truthserum_service.audit.outcome_history import BATCH_ROWS, Report, write_outcomes
from truthserum_service.audit.reading import fetch, source_by_key
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions, newest_outcome

_Name = tuple[str | None, str | None]
"""A model and a ref, or else None and an id."""


@dataclass(frozen=True)
class _Match:
    """A decision that has the name asked for."""

    id: str
    classes: tuple[str, ...]
    last_report: Report | None
    trial: bool


_ByKey = dict[str | None, list[_Match]]
"""By the name of the API key that asked for them."""


@dataclass(frozen=True)
class Matched:
    """`reports` are by decision. The others are the outcomes with no decision, and the unusable ones."""

    reports: dict[str, Report]
    unknown: list[Detail]
    invalid: list[Detail]


def record_outcomes(
    database: Database, outcomes: Sequence[Outcome], key_name: str | None, holder: str | None = None
) -> OutcomesReply:
    """All or none. `holder` is as in `write_outcomes`."""
    matched = match_outcomes(database, outcomes, key_name)
    if matched.unknown:
        message = f"{len(matched.unknown)} of the outcomes name no decision, so none was recorded."
        raise NotFoundError(message, matched.unknown)
    if matched.invalid:
        raise InputError(matched.invalid[0].message, matched.invalid)
    return write_outcomes(database, matched.reports, key_name, holder)


def match_outcomes(
    database: Database, outcomes: Sequence[Outcome], reporter: str | None, *, written: datetime | None = None
) -> Matched:
    """A label may be in any spelling. Of two for one decision, one by id counts, or else the later.

    `written` is when the file that holds the outcomes was last changed.
    """
    rows_by_name = defaultdict(list)
    for row, outcome in enumerate(outcomes):
        name = (outcome.model, outcome.ref) if outcome.id is None else (None, outcome.id.lower())
        rows_by_name[name, outcome.key_name].append(row)
    found = _look_up(database, list({name for name, _ in rows_by_name}))
    finder, now, matched = cache(ClassFinder), datetime.now(UTC), Matched({}, [], [])
    for (name, _), rows in rows_by_name.items():
        try:
            candidates = _of_one_key(found.get(name, {}), outcomes, rows, reporter)
            meant = _without_own_outcome(_until_first_load(candidates, written or now))
            labels = {
                classes: _label(outcomes, rows, classes, finder(classes), shared=len(meant) > 1)
                for classes in {one.classes for one in meant}
            }
        except (NotFoundError, InputError) as error:
            (matched.unknown if isinstance(error, NotFoundError) else matched.invalid).extend(error.details)
            continue
        time = (now + timedelta(microseconds=rows[-1])).isoformat()
        for one in meant:
            if name == (None, one.id) or one.id not in matched.reports:
                matched.reports[one.id] = Report(labels[one.classes], time, outcomes[rows[-1]].reviewer)
    return matched


def labels_of(database: Database, id: str) -> tuple[str, ...]:
    """Those that this decision's outcome may be."""
    found = _look_up(database, [(None, id)])[None, id]
    return next((one.classes for own in found.values() for one in own), ())


def _of_one_key(
    by_key: _ByKey, outcomes: Sequence[Outcome], rows: Sequence[int], reporter: str | None
) -> list[_Match]:
    """Each API key has its own refs. The rows mean the key that they name, the reporter, or the only one."""
    first = outcomes[rows[0]]
    owner = first.key_name or (reporter if reporter in by_key else None)
    if owner is None and len(by_key) > 1:
        message = (
            f"Several API keys used the ref {shown(first.ref)}: {listed(sorted(by_key, key=str))}. "
            "Say whose it is with `key_name` or --key-name, or give the decision's id."
        )
        raise InputError(message, [Detail(row=rows[0], column="ref", message=message)])
    if candidates := by_key.get(owner or next(iter(by_key), None)):
        return candidates
    if first.id is None:
        column, name = "ref", f"of {first.model} with the ref {shown(first.ref)}"
    else:
        column, name = "id", shown(first.id)
    message = (
        f"There is no decision {name} for the key {shown(owner)}."
        if owner
        else f"There is no decision {name}."
    )
    raise NotFoundError(message, [Detail(row=row, column=column, message=message) for row in rows])


def _until_first_load(candidates: Sequence[_Match], written: datetime) -> Sequence[_Match]:
    """A ref that has had an outcome since the file was written is settled: later decisions are new cases."""
    reported = [
        (datetime.fromisoformat(one.last_report.time), one.id) for one in candidates if one.last_report
    ]
    if not (since := [max(time, time_of(id)) for time, id in reported if time > written]):
        return candidates
    loaded = min(since)
    return [one for one in candidates if time_of(one.id) <= loaded]


def _without_own_outcome(candidates: Sequence[_Match]) -> list[_Match]:
    """The newest decision, and the earlier ones that have no outcome or got theirs together with it.

    A later trial request must not keep an outcome from the decision that was acted on.
    """
    newest = {one.trial: one for one in sorted(candidates, key=attrgetter("id"))}
    return [one for one in candidates if one.last_report in (None, newest[one.trial].last_report)]


def _label(
    outcomes: Sequence[Outcome],
    rows: Sequence[int],
    classes: Sequence[str],
    finder: ClassFinder,
    *,
    shared: bool,
) -> str:
    """The class that these rows give to one name. `shared` says that the name means several decisions."""
    label = ""
    for row in rows:
        outcome = outcomes[row]
        name = shown(outcome.id or outcome.ref)
        if (position := finder.position(outcome.label)) is None:
            message = (
                f"The outcome of {name} is {shown(outcome.label)}, and its labels are {listed(classes)}."
            )
        elif shared and label not in ("", classes[position]):
            message = f"The ref {name} has several decisions and several outcomes: give each decision's id."
        else:
            label = classes[position]
            continue
        raise InputError(message, [Detail(row=row, column="label", message=message)])
    return label


def _look_up(database: Database, names: Sequence[_Name]) -> dict[_Name, _ByKey]:
    ids = [name for model, name in names if model is None and is_id(name or "")]
    refs = list({name for model, name in names if model is not None})
    found: dict[_Name, _ByKey] = defaultdict(lambda: defaultdict(list))
    query = select(
        *decisions.c["id", "ref", "source", "key_name", "outcome"], newest_outcome(tables.outcomes.c.time)
    )
    with database.reading() as connection:
        source_of = cache(partial(source_by_key, connection))
        for column, wanted in ((decisions.c.id, ids), (decisions.c.ref, refs)):
            for chunk in in_chunks(len(wanted), BATCH_ROWS):
                rows: Sequence[Any] = connection.execute(query.where(column.in_(wanted[chunk]))).all()
                for id, ref, key, key_name, outcome, time in rows:
                    source = source_of(key)
                    if column is decisions.c.id or source.model is not None:
                        name = (None, id) if column is decisions.c.id else (source.model, ref)
                        last = None if outcome is None else Report(outcome, time)
                        found[name][key_name].append(
                            _Match(id, _classes(connection, id, source), last, source.trial)
                        )
    return found


def _classes(connection: Connection, id: str, source: Source) -> tuple[str, ...]:
    if source.training is not None:
        return tuple(source.trained.table_schema.classes)
    # With no model, each request has its own labels.
    return tuple(
        label for batch in fetch(connection, [id]) for row in batch for label in row.evidence().classes
    )
