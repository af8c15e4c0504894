"""GET and POST /audit/review, and POST /audit/{id}: the forms through which people give outcomes."""

import re
import secrets
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from truthserum.api.audit import Outcome, Record
from truthserum.api.messages import LONGEST_REVIEWER, ModelName, Version
from truthserum.encoding.schema import Schema
from truthserum.errors import InputError
from truthserum.parsing.companions import COMPANIONS, companion_name
from truthserum.parsing.words import match_names
from truthserum_service.audit.ids import ID_PATTERN
from truthserum_service.audit.outcome_history import withdraw_outcome
from truthserum_service.audit.outcomes import record_outcomes
from truthserum_service.audit.reading import Filters, find_records, list_records, list_sources
from truthserum_service.audit.review import Holder, ReviewQueue
from truthserum_service.http.bodies import validate
from truthserum_service.http.exchange import KEY_NAME, TheService, basic_credentials, body_of, needs
from truthserum_service.pages.rendering import render
from truthserum_service.routes.models import check_known
from truthserum_service.routes.pages import filled_in, model_in_use, model_names
from truthserum_service.runtime.service import Service

router = APIRouter(include_in_schema=False, dependencies=[needs("audit")])

_BROWSER_COOKIE, _NAME_COOKIE = "truthserum_browser", "truthserum_reviewer"
_COOKIE_SECONDS = 365 * 86_400
_TOKEN_BYTES = 8

_Id = Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]


class _Place(BaseModel):
    model: ModelName | None = None
    version: Version | None = None
    last: _Id | None = None  # the item that was just labelled or skipped


class _Step(_Place):
    action: Literal["label", "skip", "undo", "unskip", "rename"] = "label"
    id: _Id | None = None
    label: str = ""
    name: str = ""


@dataclass(frozen=True)
class _Person:
    """People may share a key and a name, so the queue knows each browser by a `token` of its own."""

    key_name: str | None
    token: str
    name: str

    @property
    def holder(self) -> Holder:
        return Holder(self.key_name, self.token)


async def _person(request: Request) -> _Person:
    token = request.cookies.get(_BROWSER_COOKIE, "")
    if not re.fullmatch(f"[0-9a-f]{{{2 * _TOKEN_BYTES}}}", token):
        token = secrets.token_hex(_TOKEN_BYTES)
    user, _ = basic_credentials(request) or ("", "")
    name = (
        _as_name(unquote(request.cookies.get(_NAME_COOKIE, ""))) or _as_name(user) or f"browser {token[:4]}"
    )
    return _Person(request.scope.get(KEY_NAME), token, name)


async def _step(request: Request) -> _Step:
    return validate(_Step, dict(parse_qsl((await body_of(request)).decode(errors="replace"))))


_ThePerson = Annotated[_Person, Depends(_person)]
_TheStep = Annotated[_Step, Depends(_step)]


@router.get("/audit/review")
def review_page(request: Request, service: TheService, person: _ThePerson) -> Response:
    place = validate(_Place, filled_in(request, _Place))
    models, database = model_names(service), service.database
    context: dict[str, Any] = dict.fromkeys(("progress", "record", "last"))
    if name := place.model or _model_with_referrals(service, models) or model_in_use(service, models):
        queue = ReviewQueue(database, person.holder, check_known(service, name), place.version)
        context["progress"] = progress = queue.progress()
        for record in find_records(database, queue.in_hand() or queue.take(1, progress)):
            context |= {"record": record, **_shown(record, _schema_of(service, record))}
        context["last"] = next(iter(find_records(database, [place.last.lower()] if place.last else [])), None)
    response = render(
        "review.html",
        script="review.js",
        model=name,
        version=place.version,
        models=models,
        person=person,
        **context,
    )
    return _with_cookie(response, _BROWSER_COOKIE, person.token)


@router.post("/audit/review")
def review_step(service: TheService, person: _ThePerson, step: _TheStep) -> Response:
    queue = ReviewQueue(service.database, person.holder, step.model or "", step.version)
    id = (step.id or "").lower()
    if not id and step.action in ("label", "skip", "undo"):
        raise InputError("The form names no decision.")
    if step.action == "label":
        _record(service, person, id, step.label)
    elif step.action == "skip":
        queue.skip(id)
    elif step.action == "undo":
        withdraw_outcome(service.database, id, person.key_name, person.token, person.name)
        queue.restore(id)
    elif step.action == "unskip":
        queue.restore()
    place = _Place(
        model=step.model, version=step.version, last=id if step.action in ("label", "skip") else None
    )
    response = RedirectResponse(f"/audit/review?{urlencode(place.model_dump(exclude_none=True))}", 303)
    if step.action == "rename":
        return _with_cookie(response, _NAME_COOKIE, quote(_as_name(step.name)))
    return response


@router.post("/audit/{id}")
def label_decision(service: TheService, person: _ThePerson, step: _TheStep, id: str) -> Response:
    _record(service, person, id, step.label)
    return _with_cookie(RedirectResponse(f"/audit/{id}", 303), _BROWSER_COOKIE, person.token)


def _model_with_referrals(service: Service, models: list[str]) -> str | None:
    """The first that has a referred decision with no outcome, starting from the default."""
    for name in sorted(models, key=lambda name: name != service.settings.default_model):
        waiting = Filters(model=name, referred=True, has_outcome=False, trial=False)
        if list_records(service.database, waiting, limit=1, cursor=None).decisions:
            return name
    return None


def _record(service: Service, person: _Person, id: str, label: str) -> None:
    outcome = Outcome(id=id, label=label, reviewer=person.name)
    reply = record_outcomes(service.database, [outcome], person.key_name, person.token)
    service.metrics.outcomes.inc(reply.recorded)


def _schema_of(service: Service, record: Record) -> Schema:
    sources = list_sources(service.database, Filters(model=record.model, version=record.version))
    return next(one for one in sources if one.bundle_hash == record.bundle_hash).trained.table_schema


def _shown(record: Record, schema: Schema) -> dict[str, Any]:
    """The item without its votes, which would give the model's answer away."""
    voters = schema.outside_voters
    votes = [*voters, *(companion_name(voter, companion) for voter in voters for companion in COMPANIONS)]
    hidden = set(match_names(votes, record.input).values())
    images = match_names([column.name for column in schema.columns if column.kind == "image"], record.input)
    return {
        "cells": {key: cell for key, cell in record.input.items() if key not in hidden},
        "images": set(images.values()),
        "labels": schema.classes,
    }


def _as_name(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()[:LONGEST_REVIEWER]


def _with_cookie(response: Response, name: str, value: str) -> Response:
    response.set_cookie(name, value, max_age=_COOKIE_SECONDS, path="/audit", httponly=True)
    return response
