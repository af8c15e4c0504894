"""Probes and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from truthserum.api.messages import Health
from truthserum_service.http.exchange import ERRORS, TheService, needs

router = APIRouter(tags=["Operate"], responses=ERRORS)

OPEN: dict[str, object] = {"security": []}


@router.get("/health/live", openapi_extra=OPEN)
async def live() -> Health:
    """The process answers."""
    return Health("live")


@router.get("/health/ready", openapi_extra=OPEN)
async def ready(service: TheService) -> Health:
    """A model is loaded, and the audit store takes writes."""
    await service.check_ready()
    return Health("ready")


@router.get(
    "/metrics",
    dependencies=[needs(None)],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def metrics(service: TheService) -> Response:
    """Prometheus metrics, summed over the workers. Needs a key of either scope."""
    return PlainTextResponse(service.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
