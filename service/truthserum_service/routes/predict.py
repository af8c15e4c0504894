"""POST /predict."""

from fastapi import APIRouter, Request, Response

from truthserum.api.messages import PredictReply, PredictRequest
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
from truthserum_service.runtime.service import Question

router = APIRouter(route_class=DirectRoute, tags=["Decide"], responses=ERRORS)

_EXAMPLE = {"model": "credit", "rows": [{"age": 41, "purpose": "car", "savings": None}], "refs": ["loan-17"]}


@router.post(
    "/predict", response_model=PredictReply, openapi_extra=takes(PredictRequest, _EXAMPLE, IDEMPOTENCY_KEY)
)
async def predict(request: Request) -> Response:
    """Decide each row, and record the decisions before replying. Needs the scope `predict`."""
    service, key_name = service_of(request), caller(request, "predict")
    content = parse_json(await body_of(request))
    service.check_rows(max(count_of(content, "rows"), count_of(content, "refs")))
    asked = validate(PredictRequest, content)
    question = Question(
        asked.rows, asked.refs, key_name, idempotency_of(request, key_name, content), asked.reasons or 0
    )
    return decisions_reply(await service.predict(asked.model, asked.version, question))
