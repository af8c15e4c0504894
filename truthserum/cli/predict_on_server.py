"""`truthserum predict --server`, which has a running server decide and record each row."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from truthserum.api.file_client import FileRun, RetryingClient
from truthserum.api.messages import ModelDetail
from truthserum.api.parts import RowBatch, Spool
from truthserum.decisions.columns import output_columns
from truthserum.decisions.reply import Reason
from truthserum.encoding.outline import SchemaOutline
from truthserum.encoding.rows import RowWarning
from truthserum.errors import InputError, TruthSerumError
from truthserum.inference.tables import Scored, Warnings, jury_columns, reason_columns, tabulate
from truthserum.parsing.words import match_names
from truthserum.tables import ReadOptions, read_batches

KEY_VARIABLE = "TRUTHSERUM_API_KEY"

_PART_ROWS = 1000
_SLOW_PART_ROWS = 20
"""Reasons, networks and juries must also finish within the server's time limit for a request."""


def score_on_server(
    url: str, name: str, version: int | None, data: Path, options: ReadOptions, *, reasons: int
) -> Generator[Scored]:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    # The HTTP library's own refusal would quote the key.
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds a character that no key has.")
    with RetryingClient(url, api_key=key or None) as client, TemporaryFile() as file:
        detail_of = cache(partial(client.model, name))
        try:
            detail = detail_of(version=version)
        except TruthSerumError as error:
            if error.code == "unauthenticated":
                raise TruthSerumError(f"Set {KEY_VARIABLE} to a key that the server knows.") from error
            raise
        outline = _outline(detail)
        is_slow = reasons or detail.jury or any(one.kind in ("text", "image") for one in outline.columns)
        with closing(read_batches(data, options, expected=[*outline.names, *detail.example])) as tables:
            spool = Spool(tables, outline, file, _SLOW_PART_ROWS if is_slow else _PART_ROWS)
        refs = match_names(["ref", *outline.identifiers], spool.heading.names)
        ref = refs.get("ref") or next(filter(None, map(refs.get, outline.identifiers)), None)
        run = FileRun(client, spool, model=name, version=version, reasons=reasons, ref=ref)
        try:
            checked = run.check()
        except InputError:
            # An absent column is the fault of the whole file, and not of its first row.
            outline.positions_in(spool.heading, [one.name for one in outline.columns if one.kind != "vote"])
            raise
        if checked.recorded:
            click.echo(
                f"An earlier run began this file on {name}:{checked.version}. Its decisions are kept, "
                "and only the rows that it did not reach are recorded.",
                err=True,
            )
        for part, reply in run.decide():
            yield _scored(part, reply.decisions, detail_of(version=reply.version), spool.heading.notices)


def _outline(detail: ModelDetail) -> SchemaOutline:
    return detail.schema if isinstance(detail.schema, SchemaOutline) else SchemaOutline.of(detail.schema)


def _scored(
    part: RowBatch, decisions: list[dict[str, Any]], detail: ModelDetail, notices: tuple[str, ...]
) -> Scored:
    outline = _outline(detail)
    keys = match_names([*outline.names, *outline.identifiers], part.rows[0])

    def reasons_of(row: dict[str, Any], decision: dict[str, Any]) -> list[Reason]:
        """Each quotes its cell as the file has it."""
        found = (Reason(**one) for one in decision["reasons"] or ())
        return [replace(one, value=row[keys[one.column]]) if one.column in keys else one for one in found]

    extra = {}
    if detail.jury:
        extra = jury_columns([one["asked"] or () for one in decisions], [one["cost"] for one in decisions])
    extra |= reason_columns(list(map(reasons_of, part.rows, decisions)))
    extra["id"] = str, [one["id"] for one in decisions]
    types, columns = tabulate(
        output_columns(decisions, detail.classes),
        detail.classes,
        unvoted=[position for position, one in enumerate(decisions) if _has_no_votes(one)],
        identifiers={
            name: [row[keys[name]] for row in part.rows] for name in outline.identifiers if name in keys
        },
        extra=extra,
    )
    by_row = ([RowWarning(**warning) for warning in one["warnings"]] for one in decisions)
    return Scored(types, columns, Warnings.of(by_row, part.places.__getitem__), notices)


def _has_no_votes(decision: dict[str, Any]) -> bool:
    """Every class then ties. After any other tie of all the classes, each has some support."""
    return not decision["support"] and len(set(decision["surprisingly_popular"]["posterior"].values())) == 1
