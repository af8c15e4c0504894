"""GET /audit, /audit/scorecard and /audit/{id}."""

from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from truthserum.rules import OVERTURNERS, RULES
from truthserum_service.audit.reading import Filters, find_record, list_sources
from truthserum_service.http.bodies import validate
from truthserum_service.http.exchange import TheService, needs
from truthserum_service.pages.rendering import render
from truthserum_service.routes.explain import Search
from truthserum_service.routes.models import Span
from truthserum_service.runtime.service import Service

router = APIRouter(include_in_schema=False, dependencies=[needs("audit")])


@router.get("/audit")
def decisions_page(request: Request, service: TheService) -> Response:
    given = _filled_in(request)
    search = validate(Search, given)
    page = search.page(service.database)
    given.pop("cursor", None)
    return render(
        "decisions.html",
        records=page.decisions,
        search=search,
        given=given,
        models=_model_names(service),
        overturners=OVERTURNERS,
        rules=RULES,
        newest=urlencode(given),
        older=page.next_cursor and urlencode({**given, "cursor": page.next_cursor}),
    )


@router.get("/audit/scorecard")
def scorecard_page(request: Request, service: TheService) -> Response:
    given, models = _filled_in(request), _model_names(service)
    name = given.pop("model", None) or service.settings.default_model or next(iter(models), None)
    span = validate(Span, given)
    card = name and span.scorecard(service, validate(Search, {"model": name}).model or "")
    return render("scorecard.html", card=card, span=span, given=given, models=models)


@router.get("/audit/{id}")
def decision_page(service: TheService, id: str) -> Response:
    return render("decision.html", record=find_record(service.database, id))


def _filled_in(request: Request) -> dict[str, str]:
    """A form sends its empty fields too."""
    return {name: value for name, value in request.query_params.items() if value}


def _model_names(service: Service) -> list[str]:
    recorded = {source.model for source in list_sources(service.database, Filters()) if source.model}
    return sorted(recorded | service.models.served.keys())
