"""POST /predict and /predict/check."""

from fastapi import APIRouter, Request, Response

from truthserum.api.messages import CheckReply, PredictReply, PredictRequest
from truthserum.parsing import Notation
from truthserum_service.http.bodies import count_of, parse_json, validate
from truthserum_service.http.exchange import (
    ERRORS,
    IDEMPOTENCY_KEY,
    DirectRoute,
    body_of,
    caller,
    decisions_reply,
    idempotency_of,
    json_reply,
    service_of,
    takes,
)
from truthserum_service.runtime.questions import Question

router = APIRouter(route_class=DirectRoute, tags=["Decide"], responses=ERRORS)

_EXAMPLE = {"model": "credit", "rows": [{"age": 41, "purpose": "car", "savings": None}], "refs": ["loan-17"]}


@router.post(
    "/predict", response_model=PredictReply, openapi_extra=takes(PredictRequest, _EXAMPLE, IDEMPOTENCY_KEY)
)
async def predict(request: Request) -> Response:
    """Decide each row, and record the decisions before replying. Needs the scope `predict`."""
    return decisions_reply(await service_of(request).predict(*await _read(request)))


@router.post(
    "/predict/check",
    response_model=CheckReply,
    openapi_extra=takes(PredictRequest, _EXAMPLE, IDEMPOTENCY_KEY),
)
async def check(request: Request) -> Response:
    """Refuse a bad row as /predict would, but decide and record nothing. Needs the scope `predict`."""
    return json_reply(await service_of(request).dry_run(*await _read(request)))


async def _read(request: Request) -> tuple[str | None, int | None, Question]:
    service, key_name = service_of(request), caller(request, "predict")
    content = parse_json(await body_of(request))
    service.check_rows(max(count_of(content, "rows"), count_of(content, "refs")))
    asked = validate(PredictRequest, content)
    question = Question(
        asked.rows, asked.refs, key_name, idempotency_of(request, key_name, content), asked.reasons or 0
    )
    if asked.notation is not None:
        question.notation = Notation(asked.notation.decimal, asked.notation.date_order)
    return asked.model, asked.version, question
