"""POST /aggregate."""

from collections.abc import Sequence
from typing import Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response

from truthserum.aggregation.requests import MAX_SHARES, answer_items
from truthserum.api.aggregate import AggregateReply, AggregateRequest
from truthserum.decisions.record import Answers
from truthserum.errors import LimitError
from truthserum.parsing.vote_labels import listed_labels
from truthserum_service.audit.packing import Packer
from truthserum_service.audit.sources import Source
from truthserum_service.http.bodies import count_of, parse_json, validate
from truthserum_service.http.exchange import (
    ERRORS,
    IDEMPOTENCY_KEY,
    DirectRoute,
    body_of,
    caller,
    decisions_reply,
    idempotency_of,
    service_of,
    takes,
)
from truthserum_service.runtime.questions import Question, Rows

router = APIRouter(route_class=DirectRoute, tags=["Decide"], responses=ERRORS)

_FEW_SHARES = 2_000
"""With more votes times labels than this, a request must not hold up the small ones."""

_EXAMPLE: dict[str, Any] = {
    "labels": ["yes", "no"],
    "items": [
        {
            "ref": "q1",
            "votes": [
                {"voter": "a", "vote": "yes", "agreement": 0.9},
                {"voter": "b", "vote": "yes", "agreement": 0.8},
                {"voter": "c", "vote": "no", "expected": {"yes": 0.7, "no": 0.3}},
            ],
        }
    ],
}


class _Jury:
    """Decides one request's items."""

    source = Source("aggregate")
    packer = Packer.for_records_like(
        _EXAMPLE["items"][0], answer_items(_EXAMPLE["labels"], _EXAMPLE["items"], [None])
    )

    def __init__(self, asked: AggregateRequest) -> None:
        self.labels = listed_labels(asked.labels)
        votes = [vote for item in asked.items for vote in item.votes]
        # Plain votes have to be fitted.
        is_plain = all(vote.agreement is None and not vote.expected for vote in votes)
        self.slow = is_plain or len(votes) * len(self.labels) > _FEW_SHARES

    def answer(self, rows: Rows, refs: Sequence[str | None]) -> Answers:
        return answer_items(self.labels, rows, refs)


@router.post(
    "/aggregate",
    response_model=AggregateReply,
    openapi_extra=takes(AggregateRequest, _EXAMPLE, IDEMPOTENCY_KEY),
)
async def aggregate(request: Request) -> Response:
    """Decide each item from its votes, and any stated beliefs, with no model. Needs the scope `predict`."""
    service, key_name = service_of(request), caller(request, "predict")
    content = parse_json(await body_of(request))
    service.check_rows(count_of(content, "items"))
    _count_votes(content)
    asked = await run_sync(validate, AggregateRequest, content)
    jury, refs = _Jury(asked), [item.ref for item in asked.items]
    inputs = [{"labels": content["labels"], "votes": item["votes"]} for item in content["items"]]
    question = Question(inputs, refs, key_name, idempotency_of(request, key_name, content))
    return decisions_reply(await service.answer(jury, question))


def _count_votes(content: Any) -> None:
    """Before they are validated, which takes far more memory than their text."""
    votes = sum(count_of(item, "votes") for item in content["items"]) if count_of(content, "items") else 0
    if (shares := votes * max(count_of(content, "labels"), 2)) > MAX_SHARES:
        raise LimitError(
            f"Votes times labels come to {shares:,}, and a request may have {MAX_SHARES:,}: send it in parts."
        )
