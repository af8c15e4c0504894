"""GET /openapi.json and /docs, which loads nothing from another site."""

from contextlib import suppress
from copy import deepcopy
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from truthserum.encoding.outline import made_up_row
from truthserum_service.errors import UnauthenticatedError
from truthserum_service.http.exchange import TheService, json_reply, may_audit
from truthserum_service.pages.rendering import render

router = APIRouter(include_in_schema=False)

_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


@router.get("/openapi.json")
def document(request: Request, service: TheService) -> Response:
    """It needs no key. Its example fits a real model only for callers who may use that model."""
    content = deepcopy(request.app.openapi())
    with suppress(UnauthenticatedError):
        auditor, served = may_audit(request), service.models.served
        if loaded := served.get(service.settings.default_model or "") or next(iter(served.values()), None):
            schema = loaded.model.manifest.table_schema
            example = {
                "model": loaded.name,
                "rows": [schema.example_row() if auditor else made_up_row(schema)],
            }
            for path in ("/predict", "/predict/check"):
                body = content["paths"][path]["post"]["requestBody"]
                body["content"]["application/json"]["example"] = example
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
