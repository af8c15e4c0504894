"""The review queue: which decisions a person should label next, and who has each in hand.

Referred decisions and spot checks both come in the order of their random `draw`. So whatever has been
labelled when people stop is a random sample, and later decisions catch up with earlier ones.
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Select, and_, func, or_, select

from truthserum_service.audit.entries import listed
from truthserum_service.audit.reading import Filters, list_records, list_sources
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import DRAWS, HAS_OUTCOME, REFERRED, decisions, draw_limit, reviews

HOLD_SECONDS = 15 * 60
SPOT_CHECK_EVERY = 4
"""While referred decisions are left, every fourth item is a spot check."""

_SPARE_ROWS = 200
"""Only the lowest draws are read, with this many more in case some are held or skipped."""


@dataclass(frozen=True)
class Holder:
    """Whom items are handed to. With no `name`, they are held only against other API keys."""

    key_name: str | None
    name: str | None


@dataclass(frozen=True)
class Progress:
    referred: int  # those with no outcome
    unreferred: int  # the same, of the version that is spot-checked
    labelled: int  # through the queue
    spot_checks: int  # labelled, of that version
    skipped: int  # by this holder


class ReviewQueue:
    """One model's, as one holder sees it. The store holds all state, so workers and replicas share it."""

    def __init__(self, database: Database, holder: Holder, model: str, version: int | None = None) -> None:
        self._database, self._holder = database, holder
        filters = Filters(all=True, model=model, version=version, trial=False)
        sources = list_sources(database, filters)
        self._sources = [source.key for source in sources]
        # An older version's many decisions would crowd out those of the one in use.
        in_use = {one.version for one in list_records(database, filters, limit=1, cursor=None).decisions}
        self._spot_checked = [source.key for source in sources if source.version in in_use]

    def progress(self) -> Progress:
        waiting = select(decisions.c.source).where(decisions.c.source.in_(self._sources), ~HAS_OUTCOME)
        offered = select(reviews.c.source).where(reviews.c.source.in_(self._sources))
        offered = offered.join_from(reviews, decisions, reviews.c.decision == decisions.c.id)
        with self._database.reading() as connection:
            referred, unreferred = _counts(connection, waiting)
            resolved, checked = _counts(connection, offered.where(HAS_OUTCOME))
            skipped = _counts(connection, offered.where(~HAS_OUTCOME, self._skipped()))
        return Progress(
            referred=referred.total(),
            unreferred=sum(unreferred[key] for key in self._spot_checked),
            labelled=resolved.total() + checked.total(),
            spot_checks=sum(checked[key] for key in self._spot_checked),
            skipped=sum(part.total() for part in skipped),
        )

    def in_hand(self) -> list[str]:
        """The item that this holder was last handed, if it is still theirs and has no outcome."""
        query = select(reviews.c.decision).where(reviews.c.source.in_(self._sources), _held(), self._own())
        query = query.join_from(reviews, decisions, reviews.c.decision == decisions.c.id).where(~HAS_OUTCOME)
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(reviews.c.offered.desc()).limit(1)))

    def take(self, count: int, progress: Progress) -> list[str]:
        """Hold the next items. Asking again gives the same ones, until they have outcomes."""
        while True:
            with self._database.reading() as connection:
                referred = self._next(connection, count, progress.referred, referred=True)
                others = self._next(connection, count, progress.unreferred, referred=False)
            wanted: dict[str, int] = {}
            while len(wanted) < count and (referred or others):
                spot_check = (progress.labelled + len(wanted) + 1) % SPOT_CHECK_EVERY == 0
                id, source = (others if others and (spot_check or not referred) else referred).pop()
                wanted[id] = source
            if not wanted or self._hold(wanted):
                return list(wanted)

    def skip(self, id: str) -> None:
        """Leave it to the others."""
        skipped_by = func.coalesce(reviews.c.skipped_by, "") + listed([self._holder.name or ""])
        self._update([reviews.c.decision == id, self._own()], offered=0, skipped_by=skipped_by)

    def restore(self, id: str | None = None) -> None:
        """Put an item back in this holder's hand, or with no `id` all that they skipped back in the queue."""
        others = func.replace(reviews.c.skipped_by, listed([self._holder.name or ""]), "")
        if id is None:
            self._update([self._skipped()], skipped_by=others)
        else:
            self._update([reviews.c.decision == id, self._own()], offered=time.time(), skipped_by=others)

    def _next(
        self, connection: Connection, count: int, left: int, *, referred: bool
    ) -> list[tuple[str, int]]:
        """The ids and sources of the lowest draws that this holder may take, the lowest last."""
        if not left:
            return []
        keys = self._sources if referred else self._spot_checked
        barred = select(reviews.c.decision).where(or_(self._held_by_another(), self._skipped()))
        query = select(decisions.c.id, decisions.c.source).where(
            ~HAS_OUTCOME,
            REFERRED if referred else ~REFERRED,
            ~barred.where(reviews.c.decision == decisions.c.id).exists(),
        )
        query = query.order_by(decisions.c.draw, decisions.c.salt).limit(count)
        found: list[tuple[str, int]] = []
        if (limit := draw_limit(count + _SPARE_ROWS, left)) < DRAWS:
            low = select(decisions.c.id).where(decisions.c.source.in_(keys), decisions.c.draw < limit)
            found = list(connection.execute(query.where(decisions.c.id.in_(low.correlate(None)))))
        if len(found) < count:
            found = list(connection.execute(query.where(decisions.c.source.in_(keys))))
        return found[::-1]

    def _hold(self, wanted: dict[str, int]) -> bool:
        """False if another holder came first for any of them."""
        hold = {"key_name": self._holder.key_name, "holder": self._holder.name, "offered": time.time()}
        # Writers that take their locks in one order cannot deadlock.
        rows = [{"decision": id, "source": source, **hold} for id, source in sorted(wanted.items())]
        insert = self._database.insert(reviews).values(rows)
        upsert = insert.on_conflict_do_update(
            index_elements=["decision"], set_=hold, where=~self._held_by_another()
        )
        with self._database.writing() as connection:
            taken = connection.execute(upsert, execution_options={"preserve_rowcount": True}).rowcount
        return taken == len(rows)

    def _update(self, conditions: Sequence[ColumnElement[bool]], **values: object) -> None:
        with self._database.writing() as connection:
            connection.execute(reviews.update().where(*conditions).values(values))

    def _own(self) -> ColumnElement[bool]:
        return and_(
            reviews.c.key_name.is_not_distinct_from(self._holder.key_name),
            reviews.c.holder.is_not_distinct_from(self._holder.name),
        )

    def _held_by_another(self) -> ColumnElement[bool]:
        named = and_(reviews.c.holder.is_not(None), reviews.c.holder.is_distinct_from(self._holder.name))
        return and_(_held(), or_(reviews.c.key_name.is_distinct_from(self._holder.key_name), named))

    def _skipped(self) -> ColumnElement[bool]:
        return reviews.c.skipped_by.contains(listed([self._holder.name or " "]), autoescape=True)


def _counts(connection: Connection, sources: Select[int]) -> tuple[Counter[int], Counter[int]]:
    """By source, how many of the rows that a query finds are referred decisions, and how many are not."""
    query = sources.add_columns(func.sum(decisions.c.referred), func.count()).group_by(
        *sources.selected_columns
    )
    found = connection.execute(query).all()
    referred = Counter({key: count for key, count, _ in found})
    return referred, Counter({key: count for key, _, count in found}) - referred


def _held() -> ColumnElement[bool]:
    return reviews.c.offered > time.time() - HOLD_SECONDS
