"""From a table to what fitting needs."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Integers, join_rows, take_rows
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.readers import Reader
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import (
    CategoryColumn,
    Column,
    Form,
    ImageColumn,
    Kind,
    LeftOut,
    PassedColumn,
    Schema,
)
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_ENCODED_VALUES
from truthserum.parsing import shown
from truthserum.parsing.companions import is_companion
from truthserum.tables import Table
from truthserum.tables.notation import with_notation
from truthserum_training.dataset import unused
from truthserum_training.dataset.images import holds_images
from truthserum_training.dataset.inference import IMAGE_SIDE, infer_column
from truthserum_training.dataset.ordering import groups_of, times_of
from truthserum_training.dataset.probe_rows import probe_rows_of
from truthserum_training.dataset.quantities import number_column
from truthserum_training.dataset.roles import check_roles
from truthserum_training.dataset.safeguards import Declared, safeguards_for
from truthserum_training.dataset.schemas import safeguarded, schema_of
from truthserum_training.dataset.target import UNLABELED, find_classes, label_notices, read_labels
from truthserum_training.dataset.values import Values
from truthserum_training.dataset.votes import (
    check_votes,
    classes_of_votes,
    classes_without_labels,
    left_out_companion,
    listed_classes,
    names_items,
    unreadable_notices,
    vote_column,
)

NO_COLUMN = "none"
"""As the `group` or the `time`, it says that none is to be looked for."""

_FEW_LABELS = 500
_NONE: Mapping[str, Any] = MappingProxyType({})


@dataclass(frozen=True)
class Dataset:
    """A training table, encoded. What was left out is in `schema`, for `describe_columns`."""

    schema: Schema
    encoded: Encoded  # the labelled rows, in the table's order
    labels: Integers  # (labelled rows,): class positions
    unlabeled: Encoded  # rows with a blank target, then those of the unlabeled table
    texts: dict[str, list[str]]  # by text column: the labelled rows' cells, then the unlabeled rows'
    probe_rows: list[dict[str, object]]
    notices: list[str]
    duplicate_share: float  # of the labelled rows, those that repeat an earlier row's input
    data_hash: str
    table_rows: Integers  # (labelled rows,): where each stands in the table
    groups: Integers | None = None  # (labelled rows,): rows with one number are held out together
    times: Integers | None = None  # (labelled rows,): if given, only later rows are held out


def prepare(
    table: Table,
    *,
    target: str | None,
    ignore: Sequence[str] = (),
    kinds: Mapping[str, Kind] = _NONE,
    votes: Sequence[str] = (),
    listed: Sequence[str] = (),
    scores: Mapping[str, str] = _NONE,
    passed: Mapping[str, Form] = _NONE,
    keep_case: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    unlabeled: Table | None = None,
    order: Sequence[str] = (),
    find_images: bool = False,
    image_side: int = IMAGE_SIDE,
    bicubic: bool = False,
) -> Dataset:
    """Columns are given by name or by number. With no target, the classes are those of the `votes`.

    `listed` is the whole list of classes, if the user gave one. `scores` gives the class of each column
    of probabilities, and `passed` is `Schema.passed`. The columns named in `order` come first, in that order.
    Without `find_images`, only `kinds` makes a column one of images.
    """
    if not len(table):
        raise InputError(f"There are no data rows in {table.source}.")
    if table.lines is None:  # the reader has done this for a file
        table = with_notation(table, table.notation)
    target = None if target is None else table.resolve(target)
    ignore, votes = [table.resolve(name) for name in ignore], [table.resolve(name) for name in votes]
    kinds = {table.resolve(name): kind for name, kind in kinds.items()}
    ungrouped, timeless = (name == NO_COLUMN and not table.find(name) for name in (group, time))
    group = None if group is None or ungrouped else table.resolve(group)
    time = None if time is None or timeless else table.resolve(time)
    check_roles(target, ignore, votes, kinds, group, time)
    if target in passed:
        raise InputError(f"{shown(target)} is the target, so no voter may read it.")
    cased = {table.resolve(name) for name in keep_case}

    def values_of(name: str) -> Values:
        return Values(table, table.names.index(name), keep_case=name in cased)

    if target is not None:
        values = values_of(target)
        classes = find_classes(values, listed=bool(listed), jury=bool(votes))
        if listed:
            classes = listed_classes(listed, classes)
        elif len(classes) == 1 or values.filled.total() < min(len(table), _FEW_LABELS):
            classes += classes_without_labels(list(map(values_of, votes)), classes)
        if len(classes) == 1:
            raise InputError(f"The target and the votes name only one class, {shown(classes[0])}.")
        labels = read_labels(values, classes)
        notices = [*label_notices(labels, classes), *values.case_notices()]
    elif votes or scores:
        voters = list(map(values_of, votes))
        classes = listed_classes(listed, []) if listed else classes_of_votes(voters, list(scores.values()))
        labels, notices = np.full(len(table), UNLABELED), []
    else:
        raise InputError("Name the column to predict with --target, or the outside voters with --votes.")
    entries: list[Column | LeftOut] = []
    for name in dict.fromkeys([*filter(set(table.names).__contains__, order), *table.names]):
        if name in votes:
            if target is not None or listed:
                check_votes(values_of(name), classes)
            entries.append(vote_column(values_of(name), [*ignore, *scores, *kinds]))
        elif name in scores:
            entries.append(PassedColumn(kind="score", name=name))
        elif name == group:
            entries.append(unused.group(name))
        elif name in ignore:
            entries.append(_ignored(values_of(name), kinds.get(name)))
        elif name != target and name not in kinds and unused.is_from_audit(name, table):
            entries.append(unused.from_audit(name))
        elif name != target and name not in kinds and votes and is_companion(name, table.names):
            entries += left_out_companion(name, votes)
        elif name != target and name not in kinds and votes and names_items(values_of(name)):
            entries.append(unused.identifier(name))
        elif name != target:
            values, kind = values_of(name), kinds.get(name)
            is_image = kind == "image" or (find_images and kind is None and holds_images(values))
            entries.append(
                ImageColumn(name=name, side=image_side, bicubic=bicubic)
                if is_image
                else infer_column(values, kind)
            )
            notices += values.notices
            notices += values.case_notices() if isinstance(entries[-1], CategoryColumn) else []
    schema = schema_of(target, classes, entries, passed).model_copy(
        update={"missing": [*table.missing], "group": group}
    )
    known = np.flatnonzero(labels != UNLABELED)
    groups = None if group is None else groups_of(values_of(group))[known]
    if ungrouped:
        groups = np.arange(len(known))
    times = None if time is None else times_of(Values(table.take(known), table.names.index(time)))
    declared = Declared(groups=groups, times=times, timeless=timeless, kept=kinds)
    return _dataset(schema, table, labels, unlabeled, notices, declared)


def prepare_labelled(
    table: Table,
    labels: Integers,
    classes: Sequence[str],
    *,
    infer: bool = True,
    passed: Mapping[str, Form] = _NONE,
    unlabeled: Table | None = None,
    groups: Integers | None = None,
) -> Dataset:
    """For labels that are already class positions, or UNLABELED, beside a table of features alone.

    Without `infer`, every column is a number. `groups` is (labelled rows,).
    """
    table = with_notation(table, table.notation)
    entries: list[Column | LeftOut] = []
    for position, name in enumerate(table.names):
        entry = infer_column(Values(table, position), None if infer else "number")
        kept = infer or not isinstance(entry, LeftOut)
        entries.append(entry if kept else number_column(name, np.empty(0)))
    labels = np.asarray(labels, dtype=np.int64)
    schema = schema_of("target", classes, entries, passed)
    return _dataset(schema, table, labels, unlabeled, label_notices(labels, classes), Declared(groups=groups))


def _ignored(values: Values, kind: Kind | None) -> LeftOut:
    """An identifier stays one when it is ignored, so that `predict` still carries it."""
    try:
        entry = infer_column(values, kind)
    except InputError:
        entry = None
    identifier = isinstance(entry, LeftOut) and entry.identifier
    return LeftOut(name=values.name, reason="it is ignored", identifier=identifier)


def _dataset(
    schema: Schema,
    table: Table,
    labels: Integers,
    extra: Table | None,
    notices: list[str],
    declared: Declared,
) -> Dataset:
    encoder = Encoder(schema)
    rows = len(table) + (0 if extra is None else len(extra))
    if rows * len(encoder.features) > MAX_ENCODED_VALUES:
        raise LimitError(
            f"{rows:,} rows of {len(encoder.features):,} features are over the limit of "
            f"{MAX_ENCODED_VALUES:,} values: use a sample, or leave columns out with --ignore."
        )
    whole, known = encoder.encode_table(table), labels != UNLABELED
    labelled = slice(None) if known.all() else np.flatnonzero(known)
    found = safeguards_for(table.take(labelled), encoder, take_rows(whole, labelled), labels[known], declared)
    schema = safeguarded(schema, found)
    if found.left_out:
        encoder = Encoder(schema)
        whole = encoder.encode_table(table)
    encoded = take_rows(whole, labelled)
    unlabeled = take_rows(whole, np.flatnonzero(~known))
    if extra is not None:
        unlabeled = join_rows([unlabeled, encoder.encode_table(extra)])
    digests = _row_digests(encoded)
    content = [schema.model_dump_json().encode(), labels.tobytes(), *digests, *_row_digests(unlabeled)]
    return Dataset(
        schema=schema,
        encoded=encoded,
        labels=labels[known],
        table_rows=np.flatnonzero(known),
        unlabeled=unlabeled,
        texts=_texts(encoder, [table] if extra is None else [table, extra], known),
        probe_rows=probe_rows_of(schema, table),
        notices=[
            *table.notices,
            *(() if extra is None else extra.notices),
            *notices,
            *unreadable_notices(schema, whole),
            *found.notices,
        ],
        duplicate_share=1 - len(set(digests)) / len(digests) if digests else 0.0,
        groups=found.groups,
        times=found.times,
        data_hash=hashlib.sha256(b"".join(content)).hexdigest(),
    )


def _texts(encoder: Encoder, tables: Sequence[Table], known: Flags) -> dict[str, list[str]]:
    names = [column.name for column in encoder.schema.columns if column.kind == "text"]
    texts: dict[str, list[str]] = {name: [] for name in names}
    orders: list[Integers | slice] = [np.argsort(~known, kind="stable"), slice(None)]
    for table, rows in zip(tables, orders, strict=False):
        found = encoder.positions_in(table)
        for name in names:
            texts[name] += map(Reader(encoder.schema.missing).text, table.columns[found[name]][rows].tolist())
    return texts


def _row_digests(encoded: Encoded) -> list[bytes]:
    """Of what the voters see, so that every spelling of one table has the same hash."""
    parts: Iterable[tuple[np.ndarray, ...]] = zip(
        encoded.features, encoded.votes, encoded.numbers, *encoded.cells.values(), strict=True
    )
    return [
        hashlib.blake2b(b"|".join(map(np.ndarray.tobytes, row)), digest_size=16).digest() for row in parts
    ]
