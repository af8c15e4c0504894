"""GET /explain and /explain/{id}."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from truthserum.api.audit import Record, RecordPage
from truthserum.api.messages import ModelName, Ref, Version
from truthserum.rules import Overturner, Rule
from truthserum_service.audit.database import Database
from truthserum_service.audit.ids import ID_PATTERN
from truthserum_service.audit.reading import Filters, find_record, list_records
from truthserum_service.http.exchange import ERRORS, TheService, json_reply, needs

MAX_PAGE = 1000

router = APIRouter(tags=["Audit"], responses=ERRORS, dependencies=[needs("audit")])


class Search(BaseModel):
    """A misspelt filter is refused, since passing over it would list the wrong decisions."""

    model_config = ConfigDict(extra="forbid")

    all: bool = Field(False, description="List decisions that nothing overturned too.")
    overturned_by: Overturner | None = Field(None, description="Its label is not the majority's.")
    proposed_by: Rule | None = Field(None, description="It proposed against the majority, allowed or not.")
    ref: Ref | None = None
    model: ModelName | None = None
    version: Version | None = None
    since: datetime | None = Field(None, description="From this time. With no zone it is UTC.")
    until: datetime | None = Field(None, description="Before this time.")
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, pattern=f"^{ID_PATTERN}$", description="A page's `next_cursor`.")

    def page(self, database: Database) -> RecordPage:
        filters = Filters(**self.model_dump(exclude={"limit", "cursor"}))
        return list_records(database, filters, limit=self.limit, cursor=self.cursor)


@router.get("/explain", response_model=RecordPage)
def list_decisions(service: TheService, search: Annotated[Search, Query()]) -> Response:
    """Newest first; by default those that the verdict or a rule overturned. Needs the scope `audit`."""
    return json_reply(search.page(service.database))


@router.get("/explain/{id}", response_model=Record)
def explain_decision(service: TheService, id: str) -> Response:
    """One decision as served, and why. Needs the scope `audit`."""
    return json_reply(find_record(service.database, id))
