"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from truthserum.errors import TruthSerumError
from truthserum_service.http.bodies import refusal
from truthserum_service.http.exchange import SECURITY_SCHEMES, DirectRoute
from truthserum_service.http.gate import Gate, error_response
from truthserum_service.routes import (
    aggregate,
    docs,
    explain,
    health,
    models,
    outcomes,
    pages,
    predict,
    review,
    review_pages,
    v2,
)
from truthserum_service.runtime.service import Service
from truthserum_service.settings import Settings

READER_THREADS = 8
"""Threads for all but deciding. With the service's three, they bound a worker's database connections."""

_ROUTING_ERRORS = {
    404: ("not_found", "There is no such route: /docs lists them."),
    405: ("method_not_allowed", "This route does not take that method: /docs lists those it takes."),
}


class _App(FastAPI):
    def __init__(self, service: Service, **options: Any) -> None:
        super().__init__(**options)
        self.state.service, self._gate = service, Gate(service)
        self._direct = {route.path: route for route in self.routes if isinstance(route, DirectRoute)}
        for route in self.routes:
            if isinstance(route, APIRoute):
                # Clients generated from the OpenAPI document name their methods by this.
                route.operation_id = route.name
        self.add_middleware(lambda app: partial(self._gate.admit, app))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (route := self._direct.get(scope["path"])):
            scope.update(app=self, route=route)
            await self._gate.admit(route.serve, scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        """Completes what `http.exchange.takes` began."""
        document = super().openapi()
        components = document["components"]
        for operations in document["paths"].values():
            for operation in operations.values():
                for content in operation.get("requestBody", {}).get("content", {}).values():
                    components["schemas"].update(content["schema"].pop("$defs", {}))
        service: Service = self.state.service
        if service.settings.api_keys:
            components["securitySchemes"] = SECURITY_SCHEMES
            document["security"] = [{scheme: []} for scheme in SECURITY_SCHEMES]
            document["info"]["description"] = "Authorize first: the example of /predict then fits your model."
        return document


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = READER_THREADS
        await service.start()
        yield
        await service.close()

    routers = (predict, aggregate, explain, outcomes, review, models, health, v2, review_pages, pages, docs)
    return _App(
        service,
        title="truthserum",
        summary="Decisions by a voting ensemble, and the record that explains each.",
        version=version("truthserum"),
        # An included router would be matched twice over, and would hide its direct routes.
        routes=[route for module in routers for route in module.router.routes],
        lifespan=lifespan,
        openapi_url=None,
        exception_handlers={HTTPException: _routing_error, RequestValidationError: _parameter_error},
    )


async def _routing_error(request: Request, error: HTTPException) -> Response:
    code, message = _ROUTING_ERRORS.get(error.status_code, ("error", f"{error.detail}."))
    refused = TruthSerumError(message)
    refused.code, refused.status = code, error.status_code
    return error_response(request.scope, refused, error.headers)


async def _parameter_error(request: Request, error: RequestValidationError) -> Response:
    return error_response(
        request.scope, refusal([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
    )
