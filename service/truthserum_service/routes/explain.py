"""GET /explain and /explain/{id}."""

from datetime import datetime
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from truthserum.api.audit import Record, RecordPage
from truthserum.api.messages import ModelName, Ref, Version
from truthserum.decisions.reply import Reasons
from truthserum.rules import Overturner, Rule
from truthserum_service.audit.ids import ID_PATTERN
from truthserum_service.audit.reading import Filters, find_record, list_records
from truthserum_service.audit.store.database import Database
from truthserum_service.http.exchange import ERRORS, KEY_NAME, TheService, json_reply, needs

MAX_PAGE = 1000

router = APIRouter(tags=["Audit"], responses=ERRORS, dependencies=[needs("audit")])


class Search(BaseModel):
    """A misspelt filter is refused, since passing over it would list the wrong decisions."""

    model_config = ConfigDict(extra="forbid")

    all: bool = Field(False, description="List decisions that nothing overturned too.")
    overturned_by: Overturner | None = Field(None, description="Its label is not the majority's.")
    proposed_by: Rule | None = Field(None, description="It proposed against the majority, allowed or not.")
    referred: bool | None = Field(None, description="If true, whether or not anything overturned them.")
    label: str | None = Field(None, pattern=r"^[^\x00]*$", description="The label that was served.")
    max_confidence: float | None = Field(None, ge=0, le=1)
    has_outcome: bool | None = None
    ref: Ref | None = None
    model: ModelName | None = None
    version: Version | None = None
    since: datetime | None = Field(None, description="From this time. With no zone it is UTC.")
    until: datetime | None = Field(None, description="Before this time.")
    limit: int = Field(50, ge=1, le=MAX_PAGE, description="A page of large records may hold fewer.")
    cursor: str | None = Field(None, pattern=f"^{ID_PATTERN}$", description="A page's `next_cursor`.")

    @property
    def filters(self) -> Filters:
        return Filters(**self.model_dump(exclude={"limit", "cursor"}))

    def page(self, database: Database) -> RecordPage:
        return list_records(database, self.filters, limit=self.limit, cursor=self.cursor)


@router.get("/explain", response_model=RecordPage)
def list_decisions(service: TheService, search: Annotated[Search, Query()]) -> Response:
    """Newest first; by default those that the verdict or a rule overturned. Needs the scope `audit`."""
    return json_reply(search.page(service.database))


@router.get("/explain/{id}", response_model=Record)
def explain_decision(service: TheService, id: str) -> Response:
    """One decision as served, and why. Needs the scope `audit`."""
    return json_reply(find_record(service.database, id))


@router.get("/explain/{id}/reasons", response_model=Reasons)
async def explain_reasons(request: Request, service: TheService, id: str) -> Response:
    """Each column's part in a decision whose bundle is in the repository. Needs the scope `audit`."""
    record = await run_sync(find_record, service.database, id)
    return json_reply(await service.reasons(record, request.scope.get(KEY_NAME)))
