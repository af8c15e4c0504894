"""GET /openapi.json and /docs, which loads nothing from another site."""

from contextlib import suppress
from copy import deepcopy
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from truthserum_service.errors import UnauthenticatedError
from truthserum_service.http.exchange import TheService, caller, json_reply
from truthserum_service.pages.rendering import render

router = APIRouter(include_in_schema=False)

_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


@router.get("/openapi.json")
def document(request: Request, service: TheService) -> Response:
    """It needs no key. Its example is a real model's row only for callers who may see that model."""
    content = deepcopy(request.app.openapi())
    with suppress(UnauthenticatedError):
        caller(request, None)
        served = service.models.served
        if loaded := served.get(service.settings.default_model or "") or next(iter(served.values()), None):
            example = {"model": loaded.name, "rows": [loaded.model.manifest.table_schema.example_row()]}
            content["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["example"] = (
                example
            )
    return json_reply(content)


@router.get("/docs")
def page() -> Response:
    response = render("docs.html")
    response.headers["Content-Security-Policy"] = _POLICY
    return response


@router.get("/docs/{name}")
def asset(name: Literal["swagger-ui-bundle.js", "swagger-ui.css", "docs.js"]) -> Response:
    folder = (
        files("truthserum_service.pages") / "templates"
        if name == "docs.js"
        else files("fastapi_offline") / "static"
    )
    return FileResponse(str(folder / name))
