"""Templates to HTML."""

from datetime import datetime
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING

import orjson
from starlette.responses import HTMLResponse
from starlette.types import Scope

from truthserum.measures.money import dollars
from truthserum.rules import heading_of

if TYPE_CHECKING:
    from jinja2 import Environment

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    # With no-referrer, a form would be sent with the Origin `null`, as if from another site.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_page(scope: Scope) -> bool:
    path: str = scope["path"]
    return path == "/audit" or path.startswith("/audit/")


def render(template: str, *, status: int = 200, **context: object) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(context), status, _HEADERS)


def error_page(status: int, message: str) -> HTMLResponse:
    if status == HTTPStatus.UNAUTHORIZED:
        message = "Sign in with any user name, and an API key with the scope 'audit' as the password."
    return render("error.html", status=status, heading=HTTPStatus(status).phrase, message=message)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "moment": _moment,
        "rule": heading_of,
        "dollars": dollars,
        "as_sent": _as_sent,
        "thousands": "{:,}".format,
    }
    return environment


def _percent(share: float | None, decimals: int = 0) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.{decimals}%}"


def _as_sent(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"
