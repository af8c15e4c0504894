"""GET /models, /models/{name} and /models/{name}/scorecard."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from truthserum.api.audit import Period, Scorecard
from truthserum.api.messages import ModelDetail, ModelList, ModelName, ModelSummary, Version
from truthserum.encoding.outline import SchemaOutline, made_up_row
from truthserum.errors import TruthSerumError
from truthserum_service.audit.reading import Filters, list_sources
from truthserum_service.audit.scoring.scorecard import score_versions
from truthserum_service.http.exchange import ERRORS, TheService, json_reply, may_audit, needs
from truthserum_service.runtime.registry import Loaded
from truthserum_service.runtime.service import Service

router = APIRouter(tags=["Models"], responses=ERRORS)


class Span(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Version | None = None
    period: Period = Field(
        "week", description="In UTC. Weeks start on Monday. Without `since`, hours cover 7 days."
    )
    since: datetime | None = Field(None, description="From this time. With no zone it is UTC.")
    until: datetime | None = Field(None, description="Before this time.")
    by: str | None = Field(None, max_length=256, description="Compare the groups of this key of the input.")

    def scorecard(self, service: Service, name: str) -> Scorecard:
        check_known(service, name)
        filters = Filters(all=True, model=name, version=self.version, since=self.since, until=self.until)
        served = [loaded.source for loaded in service.models.served.values()]
        return Scorecard(
            name, self.period, score_versions(service.database, filters, self.period, self.by, served)
        )


def check_known(service: Service, name: str) -> str:
    """A model that is no longer served keeps its scorecard and its review queue."""
    if not list_sources(service.database, Filters(model=name)):
        service.models.current(name)
    return name


@router.get("/models", response_model=ModelList, dependencies=[needs(None)])
def list_models(service: TheService) -> Response:
    """What is served, and any bundle that could not be loaded. Needs a key of either scope."""
    models = service.models
    served = [_summary(loaded, service) for loaded in models.served.values()]
    return json_reply(ModelList(served, list(models.broken.values())))


@router.get("/models/{name}", response_model=ModelDetail, dependencies=[needs(None)])
def describe_model(
    request: Request, service: TheService, name: ModelName, version: Version | None = None
) -> Response:
    """A model's schema, an example row and its held-out figures. Training values need the scope `audit`."""
    loaded = service.models.load(name, version)
    manifest = loaded.model.manifest
    schema, auditor = manifest.table_schema, may_audit(request)
    example = schema.example_row() if auditor else made_up_row(schema)
    if (jury := service.settings.juries.get(name)) is not None:
        example = dict.fromkeys(jury.fields, "Some text.") | example | dict.fromkeys(jury.voters)
    detail = ModelDetail(
        **vars(_summary(loaded, service)),
        schema=schema if auditor else SchemaOutline.of(schema),
        example=example,
        voters=loaded.model.voters,
        figures=manifest.figures,
    )
    return json_reply(detail)


@router.get("/models/{name}/scorecard", response_model=Scorecard, dependencies=[needs("audit")])
def scorecard(service: TheService, name: ModelName, span: Annotated[Span, Query()]) -> Response:
    """Live scores, and drift, for each version and period. Needs the scope `audit`."""
    return json_reply(span.scorecard(service, name))


def _summary(loaded: Loaded, service: Service) -> ModelSummary:
    repository, jury = service.models.repository, service.juries.by_model.get(loaded.name)
    try:
        pinned = repository.pinned(loaded.name) == loaded.version
    except (TruthSerumError, OSError):
        pinned = False  # The registry lists the pin as broken.
    return ModelSummary(
        name=loaded.name,
        version=loaded.version,
        versions=repository.versions(loaded.name),
        staged=[one for one in repository.versions(loaded.name) if repository.is_staged(loaded.name, one)],
        pinned=pinned,
        bundle_hash=loaded.model.hash,
        created=loaded.model.manifest.created,
        classes=list(loaded.model.classes),
        policy=loaded.model.manifest.policy,
        jury=None if jury is None else jury.status(),
    )
