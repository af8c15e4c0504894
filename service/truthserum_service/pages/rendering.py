"""Templates to HTML."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from http import HTTPStatus
from typing import TYPE_CHECKING

import orjson
from starlette.responses import HTMLResponse
from starlette.types import Scope

from truthserum.measures.groups import FEWEST_FOR_A_RATIO
from truthserum.measures.money import dollars
from truthserum.parsing import counted
from truthserum.rules import heading_of

if TYPE_CHECKING:
    from jinja2 import Environment

_Term = tuple[str, str | None, float]
"""A name, perhaps its value, and its part in a sum."""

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


def render(template: str, *, status: int = 200, script: str | None = None, **context: object) -> HTMLResponse:
    """`script` names the template of the one script that the page may run, which it gets as `script`."""
    headers = dict(_HEADERS)
    if script is not None:
        context["script"] = code = _environment().get_template(script).render()
        headers["Content-Security-Policy"] += (
            f"; script-src 'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"
        )
    return HTMLResponse(_environment().get_template(template).render(context), status, headers)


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
        "as_field": _as_field,
        "counted": counted,
        "rule": heading_of,
        "dollars": dollars,
        "as_sent": _as_sent,
        "tally": _tally,
        "largest": _largest,
        "thousands": "{:,}".format,
    }
    environment.globals["fewest_compared"] = FEWEST_FOR_A_RATIO
    return environment


def _percent(share: float | None, decimals: int = 0) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.{decimals}%}"


def _as_sent(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def _tally(votes: Iterable[str | None]) -> list[tuple[str | None, int]]:
    return Counter(votes).most_common()


def _largest(terms: Sequence[_Term], most: int, noun: str) -> list[_Term]:
    """At most so many, in their order. The last stands for all the smaller ones, so the sum is kept."""
    if len(terms) <= most:
        return list(terms)
    by_size = sorted(range(len(terms)), key=lambda position: -abs(terms[position][2]))
    kept, rest = sorted(by_size[: most - 1]), by_size[most - 1 :]
    others = counted(len(rest), f"other {noun}"), None, sum(terms[position][2] for position in rest)
    return [*(terms[position] for position in kept), others]


def _moment(time: datetime) -> str:
    return f"{_in_utc(time):%Y-%m-%d %H:%M:%S}"


def _as_field(time: datetime) -> str:
    """As the value of a form's field: a date alone, unless that would lose the time of day."""
    return _in_utc(time).isoformat(timespec="milliseconds").removesuffix("T00:00:00.000")


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
