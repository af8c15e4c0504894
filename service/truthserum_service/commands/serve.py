"""`truthserum serve`."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from truthserum.asking.cascade import check_jury
from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.repository import Repository, check_name
from truthserum.cli.options import load_model, models_option
from truthserum.cli.port import PortOption
from truthserum.errors import InputError
from truthserum_service.access import parse_keys
from truthserum_service.commands.options import audit_url_option
from truthserum_service.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])
_POSITIVE = click.IntRange(min=1)


def _setting(flag: str, **details: Any) -> Callable[[Command], Command]:
    variable = f"TRUTHSERUM_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, envvar=variable, show_envvar=True, **details)


@click.command()
@models_option
@_setting("--host", default="127.0.0.1", help="Beyond loopback, set API keys or --allow-anonymous.")
@_setting(
    "--port", cls=PortOption, type=click.IntRange(0, 65535), default=8000, help="0 takes any free port."
)
@_setting("--workers", type=_POSITIVE, default=1, help="Processes, each with its own copy of the models.")
@audit_url_option
@_setting("--default-model", metavar="NAME", help="The model for requests that name none.")
@_setting(
    "--jury",
    metavar="MODEL=FILE",
    multiple=True,
    help="Ask this jury file's language models for the votes that the model needs. May be repeated.",
)
@_setting("--allow-anonymous", is_flag=True, help="Listen beyond loopback with no API keys.")
@_setting(
    "--allowed-host",
    metavar="NAME",
    multiple=True,
    help="With no API keys, answer to this name too, besides IP addresses and localhost. May be repeated.",
)
@_setting("--max-body-bytes", type=_POSITIVE, default=Settings.max_body_bytes, help="Larger bodies get 413.")
@_setting("--max-rows", type=_POSITIVE, default=Settings.max_rows, help="More in one request get 413.")
@_setting(
    "--max-requests", type=_POSITIVE, default=Settings.max_requests, help="More at once in a worker get 503."
)
@_setting(
    "--request-timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=Settings.request_timeout,
    help="A request that takes longer gets 503.",
)
@_setting("--access-log", is_flag=True, help="Log every request, and not only those refused.")
def serve(
    repository: Repository,
    host: str,
    port: int,
    jury: Sequence[str],
    allow_anonymous: bool,
    allowed_host: Sequence[str],
    **rest: Any,
) -> None:
    """Serve every model in the repository, and record each decision.

    API keys come from TRUTHSERUM_API_KEYS: NAME:SCOPES:SECRET for each, separated by commas, where SCOPES is
    predict, audit or predict+audit.
    """
    from truthserum_service.server import collect_seldom, listen, run

    collect_seldom()
    keys = parse_keys(os.environ.get("TRUTHSERUM_API_KEYS", ""))
    names = " ".join(allowed_host).replace(",", " ").split()
    for name in names:
        if not re.fullmatch(r"[\w.-]+(:\d+)?", name):
            raise InputError(f"--allowed-host takes a name such as models.example.com, and {name!r} is none.")
    settings = Settings(
        models=repository.root,
        api_keys=keys,
        allowed_hosts=(host, *names),
        juries=_juries(jury, repository),
        **rest,
    )
    if settings.default_model is not None:
        check_name(settings.default_model)
    with listen(host, port, loopback_only=not keys and not allow_anonymous) as listener:
        _check_store(settings.audit_url)
        run(settings, listener, workers=settings.workers)


def _juries(given: Sequence[str], repository: Repository) -> dict[str, JuryFile]:
    """Each is checked against the served version. The server checks other versions as it loads them."""
    juries = {}
    for name, _, file in (text.partition("=") for text in given):
        if not file or name in juries:
            raise click.BadParameter("write MODEL=FILE, once for each model.", param_hint="--jury")
        check_name(name)
        jury = juries[name] = JuryFile.read(Path(file).expanduser())
        for voter in jury.voters:
            jury.key(voter)
        check_jury(jury, load_model(repository, name), name)
    return juries


def _check_store(url: str) -> None:
    """A PostgreSQL that is down may come up, but a file that cannot be opened is a mistake."""
    from truthserum_service.audit.opening import open_database
    from truthserum_service.audit.store.sqlite import Sqlite
    from truthserum_service.errors import StoreError

    database = open_database(url)
    try:
        if isinstance(database, Sqlite):
            database.migrate()
    except StoreError as error:
        raise InputError(f"{error.message} Check --audit-url, which is {url}.") from error
    finally:
        database.close()
