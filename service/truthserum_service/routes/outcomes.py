"""POST /outcomes."""

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response

from truthserum.api.audit import OutcomesReply, OutcomesRequest
from truthserum_service.audit.outcomes import record_outcomes
from truthserum_service.http.bodies import count_of, parse_json, validate
from truthserum_service.http.exchange import (
    ERRORS,
    DirectRoute,
    body_of,
    caller,
    json_reply,
    service_of,
    takes,
)

router = APIRouter(route_class=DirectRoute, tags=["Audit"], responses=ERRORS)

_EXAMPLE = {"outcomes": [{"id": "019b76da-a800-7c31-9a4e-5d2f0c8b7e11", "label": "bad"}]}


@router.post("/outcomes", response_model=OutcomesReply, openapi_extra=takes(OutcomesRequest, _EXAMPLE))
async def report_outcomes(request: Request) -> Response:
    """Record or correct the true labels of past decisions. Needs the scope `audit`."""
    service, key_name = service_of(request), caller(request, "audit")
    content = parse_json(await body_of(request))
    service.check_rows(count_of(content, "outcomes"))
    outcomes = validate(OutcomesRequest, content).outcomes
    reply = await run_sync(record_outcomes, service.database, outcomes, key_name)
    service.metrics.outcomes.inc(reply.recorded)
    return json_reply(reply)
