"""Sending a whole file through a server, so that each row is recorded once however often the run is repeated.

A request's idempotency key is made of the file's content and its first row's position. So the server alone
knows how far an earlier run got, and nothing here has to survive a crash.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar

import httpx
import orjson

from truthserum.api.client import Client
from truthserum.api.messages import LONGEST_REF, CheckReply
from truthserum.api.parts import RowBatch, Spool
from truthserum.errors import Detail, InputError, LimitError, TruthSerumError
from truthserum.parsing.words import text_of

Reply = TypeVar("Reply")

_MOST_BYTES = 4_000_000
_PAUSES = (0.5, 1, 2, 4, 8, 15, 15, 15, 30, 30)
_PASSING_STATUSES = (429, 502, 503, 504)
_KEY_REUSED = "idempotency_key_reused"


@dataclass(frozen=True)
class Decided:
    """A `PredictReply` whose decisions stay parsed JSON."""

    version: int
    decisions: list[dict[str, Any]]


_Versioned = TypeVar("_Versioned", CheckReply, Decided)


class RetryingClient(Client):
    """It tries for two minutes, except at an address that has never answered, which is more likely wrong."""

    _has_answered = False

    def post(self, reply: type[Reply], path: str, body: Mapping[str, Any], idempotency_key: str) -> Reply:
        return self._retrying(partial(self._post, reply, path, body, idempotency_key))

    def _get(self, reply: type[Reply], path: str, **filters: Any) -> Reply:
        return self._retrying(partial(super()._get, reply, path, **filters))

    def _retrying(self, request: Callable[[], Reply]) -> Reply:
        pauses = iter(_PAUSES)
        while True:
            try:
                reply = request()
            except httpx.TransportError as error:
                if not self._has_answered or (pause := next(pauses, None)) is None:
                    raise TruthSerumError(f"The server does not answer: {error}") from error
            except TruthSerumError as error:
                if error.status not in _PASSING_STATUSES or (pause := next(pauses, None)) is None:
                    raise
            else:
                self._has_answered = True
                return reply
            time.sleep(pause)


class FileRun:
    """`ref` is the column whose cells become the decisions' refs."""

    def __init__(
        self,
        client: RetryingClient,
        spool: Spool,
        *,
        model: str,
        version: int | None,
        reasons: int,
        ref: str | None,
    ) -> None:
        self._client, self._spool, self._ref = client, spool, ref
        notation = spool.heading.notation
        self._fields: dict[str, object] = {
            "model": model,
            "version": version,
            "reasons": reasons,
            "notation": {"decimal": notation.decimal, "date_order": notation.date_order},
        }
        self._key = sha256(orjson.dumps([spool.digest, self._fields])).hexdigest()
        self._version = version

    def check(self) -> CheckReply:
        """Raise at the first bad row. A file whose first part is recorded was checked by that earlier run."""
        replies = (
            reply for part in self._spool for _, reply in self._in_parts(CheckReply, "/predict/check", part)
        )
        if not (first := next(replies)).recorded:
            deque(replies, maxlen=0)
        return first

    def decide(self) -> Iterator[tuple[RowBatch, Decided]]:
        for part in self._spool:
            yield from self._in_parts(Decided, "/predict", part)

    def _in_parts(
        self, kind: type[_Versioned], path: str, part: RowBatch
    ) -> Iterator[tuple[RowBatch, _Versioned]]:
        """Halve a part until the server takes it. A key in use shows that an earlier run halved it."""
        try:
            reply = self._send(kind, path, part)
        except TruthSerumError as error:
            if len(part.rows) == 1 or error.code not in (LimitError.code, _KEY_REUSED):
                raise _located(error, part) from None
            for half in part.halves():
                yield from self._in_parts(kind, path, half)
        else:
            self._version = reply.version
            yield part, reply

    def _send(self, kind: type[Reply], path: str, part: RowBatch) -> Reply:
        body = self._fields | {"rows": self._spool.rows_to_send(part)}
        # The first request must be the same after a promotion. Its reply fixes the version of the rest.
        if part.start:
            body["version"] = self._version
        if self._ref is not None:
            body["refs"] = [_as_ref(row.get(self._ref)) for row in part.rows]
        if len(part.rows) > 1 and len(orjson.dumps(body)) > _MOST_BYTES:
            raise LimitError("The part is too large.")
        return self._client.post(kind, path, body, f"{self._key}:{part.start}")


def _as_ref(cell: object) -> str | None:
    """A cell that cannot be a ref is still recorded with its row."""
    text = "" if isinstance(cell, list | dict) else text_of(cell)
    return text if 0 < len(text) <= LONGEST_REF and "\0" not in text else None


def _located(error: TruthSerumError, part: RowBatch) -> TruthSerumError:
    """The server counts the rows of a request, and the user knows the lines of the file."""
    if error.code == _KEY_REUSED:
        return InputError(
            "An earlier run recorded some of this file, and the model's identifiers or the server's limits "
            "have changed since. Name the version in --model to record all of the file anew."
        )

    def placed(detail: Detail) -> Detail:
        if detail.row is None:
            return detail
        return replace(
            detail, message=detail.message.replace(f"Row {detail.row}", part.places[detail.row], 1)
        )

    if details := list(map(placed, error.details)):
        return InputError(details[0].message, details)
    return InputError(f"{part.places[0]}: {error.message}") if error.code == LimitError.code else error
