"""Adding to a decision's outcomes. A correction or a withdrawal is a further row, and replaces nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from truthserum.api.audit import Drawn, OutcomesReply
from truthserum.arrays import in_chunks
from truthserum.decisions.ids import new_ids
from truthserum.errors import InputError
from truthserum_service.audit.hash_log.log import append_logged, salts
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import WITHDRAWN, decisions, outcomes, reviews

BATCH_ROWS = 1000


@dataclass(frozen=True)
class Report:
    """No two outcomes of a request have the same `time`, so it shows which decisions got theirs together."""

    label: str
    time: str
    reviewer: str | None = None


def write_outcomes(
    database: Database, reports: Mapping[str, Report], key_name: str | None, holder: str | None = None
) -> OutcomesReply:
    """In one transaction. An outcome that repeats the last one adds nothing to the history.

    `holder` is whom the review queue knows the reporter as, if not by each report's `reviewer`.
    """
    ids, recorded, corrected = sorted(reports), 0, 0
    with database.writing() as connection:
        for chunk in in_chunks(len(ids), BATCH_ROWS):
            found, last = _locked(connection, ids[chunk])
            added = []
            for one in found:
                report, before = reports[one.id], last.get(one.id)
                was_drawn = before is not None and before.drawn is not None
                offered = one.offered is not None and one.key_name == key_name
                asked = offered and one.holder in (None, holder or report.reviewer)
                # A person's correction keeps an outcome in the sample. An application's report takes it out,
                # since the sample stands for the decisions that no report came for.
                drawn = (asked and one.outcome is None) or (
                    was_drawn and (asked or report.reviewer is not None)
                )
                if report.label != one.outcome or drawn != was_drawn:
                    why: Drawn = "referred" if one.referred else "spot_check"
                    added.append((one.id, before.number + 1 if before else 1, report, why if drawn else None))
                corrected += one.outcome not in (None, report.label)
            _append(database, connection, added, key_name)
            recorded += len(found)
    return OutcomesReply(recorded, corrected)


def withdraw_outcome(database: Database, id: str, key_name: str | None, holder: str, reviewer: str) -> None:
    """Take back the answer that this holder gave to an item of the review queue, if it has one."""
    with database.writing() as connection:
        found, last = _locked(connection, [id])
        if not found or found[0].outcome is None:
            return
        before = last[id]
        own = found[0].holder == holder and before.key_name == key_name and before.reviewer == reviewer
        if not (before.drawn and own):
            raise InputError("Somebody else has labelled that decision too: correct it on its own page.")
        withdrawal = Report(WITHDRAWN, datetime.now(UTC).isoformat(), reviewer)
        _append(database, connection, [(id, before.number + 1, withdrawal, None)], key_name)


def _locked(connection: Connection, ids: Sequence[str]) -> tuple[Sequence[Row[Any]], dict[str, Row[Any]]]:
    """These decisions, each with whom the review queue handed it to, and by id their last outcomes."""
    query = select(*decisions.c["id", "outcome", "referred"], *reviews.c["key_name", "holder", "offered"])
    query = query.outerjoin_from(decisions, reviews, reviews.c.decision == decisions.c.id)
    # Writers that take their locks in one order cannot deadlock.
    query = query.where(decisions.c.id.in_(ids)).order_by(decisions.c.id).with_for_update(of=decisions)
    found = connection.execute(query).all()
    history = select(outcomes).where(outcomes.c.decision.in_(ids)).order_by(outcomes.c.number)
    return found, {row.decision: row for row in connection.execute(history)}


def _append(
    database: Database,
    connection: Connection,
    added: Sequence[tuple[str, int, Report, Drawn | None]],
    key_name: str | None,
) -> None:
    """Each of `added` is a decision, its outcome's number, the outcome, and why it was drawn."""
    rows = [
        (own, id, number, report.label, report.time, key_name, salt, report.reviewer, drawn)
        for (id, number, report, drawn), own, salt in zip(
            added, new_ids(len(added)), salts(len(added)), strict=True
        )
    ]
    append_logged(database, connection, outcomes, rows)
    for label in {report.label for _, _, report, _ in added}:
        alike = decisions.c.id.in_([id for id, _, report, _ in added if report.label == label])
        connection.execute(
            decisions.update().where(alike).values(outcome=None if label == WITHDRAWN else label)
        )
