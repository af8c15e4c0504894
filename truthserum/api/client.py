"""A typed client for a truthserum server."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

import httpx
import orjson
from pydantic import TypeAdapter, ValidationError

from truthserum.api.aggregate import AggregateReply
from truthserum.api.audit import OutcomesReply, Period, Record, RecordPage, ReviewReply, Scorecard
from truthserum.api.messages import ErrorReply, ModelDetail, ModelList, PredictReply
from truthserum.decisions.reply import Reasons
from truthserum.errors import TruthSerumError
from truthserum.parsing.words import text_of
from truthserum.rules import Overturner, Rule
from truthserum.tables.frames import is_frame, rows_of

Reply = TypeVar("Reply")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class _Refusal(TruthSerumError):
    """The server refused a request: see `status`, `code` and `details`."""

    def __init__(self, status: int, reply: ErrorReply) -> None:
        super().__init__(reply.error, reply.details)
        self.status = status
        self.code = reply.code


class Client:
    """A refusal raises `TruthSerumError`; a server that cannot be reached, `httpx.TransportError`."""

    def __init__(
        self, url: str = "http://127.0.0.1:8000", *, api_key: str | None = None, timeout: float = 60
    ) -> None:
        headers = {} if api_key is None else {"Authorization": f"Bearer {api_key}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def ready(self) -> bool:
        """Whether the server can be reached, has a model and can record decisions."""
        try:
            return self._http.get("/health/ready").is_success
        except httpx.TransportError:
            return False

    def predict(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: int | None = None,
        refs: Sequence[str | None] | None = None,
        idempotency_key: str | None = None,
        reasons: int = 0,
    ) -> PredictReply:
        """Decide each row of a data frame or of a list of dicts, with its strongest `reasons`.

        None and NaN are missing. With `idempotency_key` it is safe to try again.
        """
        body = {
            "model": model,
            "version": version,
            "rows": rows_of(rows) if is_frame(rows) else list(map(dict, rows)),
            "refs": None if refs is None else list(refs),
            **({"reasons": reasons} if reasons else {}),
        }
        return self._post(PredictReply, "/predict", body, idempotency_key)

    def aggregate(
        self, labels: Sequence[str], items: Sequence[Mapping[str, Any]], *, idempotency_key: str | None = None
    ) -> AggregateReply:
        """Decide each item from its votes, and any stated beliefs, with no model."""
        body = {"labels": list(labels), "items": list(map(dict, items))}
        return self._post(AggregateReply, "/aggregate", body, idempotency_key)

    def explain(self, id: str) -> Record:
        """One decision, with its input, its explanation and its outcome."""
        return self._get(Record, f"/explain/{quote(id, safe='')}")

    def reasons(self, id: str) -> Reasons:
        """Each input column's part in a recorded decision."""
        return self._get(Reasons, f"/explain/{quote(id, safe='')}/reasons")

    def decisions(
        self,
        *,
        all: bool = False,
        overturned_by: Overturner | None = None,
        proposed_by: Rule | None = None,
        referred: bool | None = None,
        label: str | None = None,
        max_confidence: float | None = None,
        has_outcome: bool | None = None,
        ref: str | None = None,
        model: str | None = None,
        version: int | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Record]:
        """Recorded decisions, newest first, a page at a time; by default those that something overturned."""
        cursor = None
        while True:
            page = self._get(
                RecordPage,
                "/explain",
                all=all,
                overturned_by=overturned_by,
                proposed_by=proposed_by,
                referred=referred,
                label=label,
                max_confidence=max_confidence,
                has_outcome=has_outcome,
                ref=ref,
                model=model,
                version=version,
                since=since,
                until=until,
                cursor=cursor,
            )
            yield from page.decisions
            if (cursor := page.next_cursor) is None:
                return

    def review(
        self,
        model: str | None = None,
        *,
        version: int | None = None,
        limit: int | None = None,
        reviewer: str | None = None,
    ) -> ReviewReply:
        """What a person should label next. Give the same `reviewer` to `report_outcomes`."""
        return self._get(ReviewReply, "/review", model=model, version=version, limit=limit, reviewer=reviewer)

    def report_outcomes(
        self,
        labels: Mapping[str, str],
        *,
        model: str | None = None,
        key_name: str | None = None,
        reviewer: str | None = None,
    ) -> OutcomesReply:
        """Record or correct true labels, given by decision id, or with `model` by ref.

        `key_name` says whose refs they are, where several API keys have used them.
        """
        owner = {"model": model} | ({"key_name": key_name} if key_name else {})
        given_by = {"reviewer": reviewer} if reviewer else {}
        outcomes = [
            ({"id": key} if model is None else {**owner, "ref": key}) | {"label": label} | given_by
            for key, label in labels.items()
        ]
        return self._post(OutcomesReply, "/outcomes", {"outcomes": outcomes})

    def models(self) -> ModelList:
        return self._get(ModelList, "/models")

    def model(self, name: str, *, version: int | None = None) -> ModelDetail:
        return self._get(ModelDetail, f"/models/{quote(name, safe='')}", version=version)

    def scorecard(
        self,
        name: str,
        *,
        version: int | None = None,
        period: Period | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        by: str | None = None,
    ) -> Scorecard:
        path = f"/models/{quote(name, safe='')}/scorecard"
        return self._get(Scorecard, path, version=version, period=period, since=since, until=until, by=by)

    def _get(self, reply: type[Reply], path: str, **filters: Any) -> Reply:
        given = {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in filters.items()
            if value is not None
        }
        return _read(reply, self._http.get(path, params=given))

    def _post(
        self, reply: type[Reply], path: str, body: Mapping[str, Any], idempotency_key: str | None = None
    ) -> Reply:
        headers = {"Content-Type": "application/json"}
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        content = orjson.dumps(body, default=text_of, option=orjson.OPT_SERIALIZE_NUMPY)
        return _read(reply, self._http.post(path, content=content, headers=headers))


def _read(reply: type[Reply], response: httpx.Response) -> Reply:
    if response.is_success:
        return cast(Reply, _adapter(reply).validate_json(response.content))
    try:
        refusal = _adapter(ErrorReply).validate_json(response.content)
    except ValidationError:
        # A proxy in front of the server words its errors in its own way.
        refusal = ErrorReply(f"{response.url} answered {response.status_code}.", "http_error", [])
    raise _Refusal(response.status_code, refusal)
