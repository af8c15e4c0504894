"""GET /review."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from truthserum.api.audit import ReviewReply
from truthserum.api.messages import ModelName, Reviewer, Version
from truthserum_service.audit.reading import find_records
from truthserum_service.audit.review import Holder, ReviewQueue
from truthserum_service.http.exchange import ERRORS, KEY_NAME, TheService, json_reply, needs
from truthserum_service.routes.explain import MAX_PAGE
from truthserum_service.routes.models import check_known

router = APIRouter(tags=["Audit"], responses=ERRORS, dependencies=[needs("audit")])


class Wanted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: ModelName | None = Field(None, description="Optional where `/predict` needs none.")
    version: Version | None = Field(None, description="Only its decisions, spot checks too.")
    limit: int = Field(50, ge=1, le=MAX_PAGE, description="A reply of large records may hold fewer.")
    reviewer: Reviewer | None = Field(None, description="Keeps them from others who use the same API key.")


@router.get("/review", response_model=ReviewReply)
def review(request: Request, service: TheService, wanted: Annotated[Wanted, Query()]) -> Response:
    """What a person should label next: referred decisions and spot checks. Needs the scope `audit`."""
    name = check_known(service, wanted.model or service.models.current(None).name)
    holder = Holder(request.scope.get(KEY_NAME), wanted.reviewer)
    queue = ReviewQueue(service.database, holder, name, wanted.version)
    progress = queue.progress()
    records = find_records(service.database, queue.take(wanted.limit, progress))
    return json_reply(ReviewReply(records, progress.referred))
