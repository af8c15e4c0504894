"""GET /, /audit, /audit/scorecard and /audit/{id}."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode

from anyio.to_thread import run_sync
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ValidationError

from truthserum.api.audit import RecordPage
from truthserum.errors import InputError, NotFoundError, TruthSerumError
from truthserum.rules import OVERTURNERS, RULES
from truthserum_service.audit.outcomes import labels_of
from truthserum_service.audit.reading import Filters, find_record, list_records, list_sources, newer_cursor
from truthserum_service.audit.store.database import Database
from truthserum_service.http.bodies import validate
from truthserum_service.http.exchange import KEY_NAME, TheService, needs
from truthserum_service.pages.rendering import render
from truthserum_service.routes.explain import Search
from truthserum_service.routes.models import Span
from truthserum_service.runtime.service import Service

router = APIRouter(include_in_schema=False)
_AUDITOR = [needs("audit")]


@router.get("/")
async def home(request: Request) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        raise HTTPException(404)
    return RedirectResponse("/audit")


@router.get("/audit", dependencies=_AUDITOR)
def decisions_page(request: Request, service: TheService) -> Response:
    given, database = filled_in(request, Search), service.database
    faults = _faults(Search, given)
    given = {name: value for name, value in given.items() if name not in faults}
    if "ref" in given:
        # Whoever looks for one case wants all of its decisions.
        given["all"] = "true"
    search, widened = validate(Search, given), False
    page = RecordPage([], None) if faults else _listed(database, search)
    if search.ref and not (faults or page.decisions):
        pasted = search.ref.strip() or search.ref
        with suppress(NotFoundError):
            return RedirectResponse(f"/audit/{find_record(database, pasted).id}")
        # The form keeps the filters of the tab that it is on, which must not hide the ref.
        alone = {"ref": pasted, "all": "true"}
        if (found := _listed(database, wider := validate(Search, alone))).decisions:
            page, search, given, widened = found, wider, alone, given.keys() != alone.keys()
    given.pop("cursor", None)

    def address(cursor: str | None) -> str:
        return f"/audit?{urlencode(given | ({'cursor': cursor} if cursor else {}))}"

    cursor, filters = search.cursor, _filters(search)
    return render(
        "decisions.html",
        status=InputError.status if faults else 200,
        records=page.decisions,
        search=search,
        only_overturned=filters.overturned,
        faults=faults,
        widened=widened,
        models=model_names(service),
        overturners=OVERTURNERS,
        rules=RULES,
        newest=address(None),
        newer=cursor and address(newer_cursor(database, filters, limit=search.limit, cursor=cursor)),
        older=page.next_cursor and address(page.next_cursor),
    )


def _faults(form: type[BaseModel], given: dict[str, str]) -> dict[str, str]:
    """What is wrong with each filter that cannot be read. The page keeps its form, and the other filters."""
    try:
        form.model_validate(given)
    except ValidationError as error:
        return {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
    return {}


def _filters(search: Search) -> Filters:
    """Unlike /explain, the page leaves out by default what a rule only would have overturned."""
    chosen = search.all or search.overturned_by or search.proposed_by or search.referred
    return replace(search.filters, overturned=not chosen)


def _listed(database: Database, search: Search) -> RecordPage:
    return list_records(database, _filters(search), limit=search.limit, cursor=search.cursor)


@router.get("/audit/scorecard", dependencies=_AUDITOR)
def scorecard_page(request: Request, service: TheService) -> Response:
    given, models = filled_in(request, Span), model_names(service)
    name = request.query_params.get("model") or model_in_use(service, models)
    faults = _faults(Span, given) | _faults(Search, {"model": name} if name else {})
    given = {field: value for field, value in given.items() if field not in faults}
    span, card, refusal = validate(Span, given), None, None
    status = InputError.status if faults else 200
    if name and not faults:
        try:
            card = span.scorecard(service, name)
        except (InputError, NotFoundError) as error:
            status, refusal = error.status, error.message
    return render(
        "scorecard.html",
        status=status,
        model=None if "model" in faults else name,
        card=card,
        faults=faults,
        refusal=refusal,
        span=span,
        given=given,
        models=models,
    )


@router.get("/audit/{id}", dependencies=_AUDITOR)
async def decision_page(request: Request, service: TheService, id: str) -> Response:
    record = await run_sync(find_record, service.database, id)
    try:
        reasons, unavailable = await service.reasons(record, request.scope.get(KEY_NAME)), None
    except TruthSerumError as error:
        reasons, unavailable = None, error.message
    labels = await run_sync(labels_of, service.database, record.id)
    return await run_sync(
        lambda: render(
            "decision.html", record=record, labels=labels, reasons=reasons, unavailable=unavailable
        )
    )


def filled_in(request: Request, form: type[BaseModel]) -> dict[str, str]:
    """A form sends its empty fields too, and a link may have gained others, such as utm_source."""
    return {
        name: value for name, value in request.query_params.items() if value and name in form.model_fields
    }


def model_names(service: Service) -> list[str]:
    recorded = {source.model for source in list_sources(service.database, Filters()) if source.model}
    return sorted(recorded | service.models.served.keys())


def model_in_use(service: Service, models: list[str]) -> str | None:
    """The first that has a decision, starting from the default."""
    names = [*filter(None, [service.settings.default_model]), *models]
    for name in names:
        if list_records(service.database, Filters(all=True, model=name), limit=1, cursor=None).decisions:
            return name
    return next(iter(names), None)
