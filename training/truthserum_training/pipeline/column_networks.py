"""Giving each image and text column its network, before the panel is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from truthserum.arrays import Integers
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import Column
from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.parsing.tokens import read_tokenizer, tokens_of
from truthserum_training.column_models.frozen import FrozenEncoder, fit_frozen_column
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.column_models.text import fit_text_column
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.options import Options
from truthserum_training.panel.folds import Folds
from truthserum_training.progress import Progress
from truthserum_training.semi_supervised.aside import set_aside, unlike

NETWORK_LIBRARIES = ("torch", "transformers", "onnxscript")

_ASIDE_SHARE = 0.25
_FEWEST_ASIDE, _MOST_ASIDE = 4, 2000


@dataclass(frozen=True)
class TrainedColumns:
    dataset: Dataset  # with each text that has a network as its tokens
    frozen: dict[str, FrozenEncoder]
    networks: dict[str, ColumnNetwork]
    unseen: Integers  # the labelled rows that no network learned from, as places in the shuffled order


def train_columns(dataset: Dataset, order: Integers, options: Options, progress: Progress) -> TrainedColumns:
    """A network cannot be trained again for each fold, so some rows are kept from it for the folds."""
    dataset, frozen = _freeze(dataset, options.networks.frozen, progress)
    reads_text = options.semi_supervised is not None and options.semi_supervised.text_encoder is not None
    columns = [
        column
        for column in dataset.schema.columns
        if column.name not in frozen and (column.kind == "image" or (column.kind == "text" and reads_text))
    ]
    if not columns:
        return TrainedColumns(dataset, frozen, {}, np.arange(len(order)))
    if options.networks.steps == 0:
        raise InputError(f"--steps 0 trains no network, so {shown(columns[0].name)} needs --image-encoder.")
    _require_extra(columns[0])
    unseen = _kept_from_networks(dataset, order)
    if len(unseen) < _FEWEST_ASIDE:
        raise InputError(
            f"{len(order)} labelled rows are too few for the network of {shown(columns[0].name)}: it needs "
            f"{_FEWEST_ASIDE / _ASIDE_SHARE:.0f} or more, with several of each class."
        )
    networks = {}
    for column in columns:
        dataset, networks[column.name] = _train(dataset, column, np.delete(order, unseen), options, progress)
    return TrainedColumns(dataset, frozen, networks, unseen)


def column_networks(
    trained: TrainedColumns,
    labelled: Encoded,
    labels: Integers,
    unlabeled: Encoded,
    folds: Folds,
    seed: int,
    progress: Progress,
) -> dict[str, ColumnNetwork]:
    """Each column's network. Those that `train_columns` did not finish get a head for each fold."""
    networks, classes = {}, len(trained.dataset.schema.classes)
    for column, cells in labelled.cells.items():
        on_cell, more = partial(progress, f"Reading {shown(column)}"), unlabeled.cells[column]
        on_cell(0, 1)
        if column in trained.frozen:
            networks[column] = fit_frozen_column(
                trained.frozen[column],
                [*cells, *more],
                labels,
                classes=classes,
                folds=folds.splits,
                on_cell=on_cell,
            )
        else:
            networks[column] = trained.networks.get(column) or fit_text_column(
                cells, labels, more, classes=classes, folds=folds.splits, seed=seed
            )
    return networks


def _freeze(
    dataset: Dataset, encoders: Mapping[str, str], progress: Progress
) -> tuple[Dataset, dict[str, FrozenEncoder]]:
    frozen = {}
    for column in [column for column in dataset.schema.columns if column.kind in encoders]:
        _require_extra(column)
        from truthserum_training.column_models.networks.columns import freeze_images, freeze_texts

        name, encoder = column.name, encoders[column.kind]
        progress(f"Exporting the encoder of {shown(name)}", 0, 1)
        if column.kind == "image":
            cells = [*dataset.encoded.cells[name], *dataset.unlabeled.cells[name]]
            frozen[name] = FrozenEncoder(freeze_images(encoder, cells))
        else:
            graph, tokenizer = freeze_texts(encoder, dataset.texts[name])
            dataset, files = _tokenized(dataset, name, tokenizer)
            frozen[name] = FrozenEncoder(graph, files)
        notice = f"{shown(name)} is read by the pretrained encoder {shown(Path(encoder).name)}, frozen."
        dataset = replace(dataset, notices=[*dataset.notices, notice])
    return dataset, frozen


def _kept_from_networks(dataset: Dataset, order: Integers) -> Integers:
    share = min(_ASIDE_SHARE, _MOST_ASIDE / max(len(order), 1))
    if dataset.times is None:
        unseen = set_aside(dataset.labels[order], share)
    else:
        unseen = np.flatnonzero(dataset.times[order] >= np.quantile(dataset.times, 1 - share))
    if dataset.groups is None:
        return unseen
    groups = dataset.groups[order]
    if dataset.times is None:
        # Each group goes with its first row, or nearly every large group would have a row among them.
        unseen = np.intersect1d(unseen, np.unique(groups, return_index=True)[1])
    return np.flatnonzero(np.isin(groups, groups[unseen]))


def _require_extra(column: Column) -> None:
    if not all(map(find_spec, NETWORK_LIBRARIES)):
        other = "--text-encoder none" if column.kind == "text" else "--ignore"
        raise InputError(
            f"The {column.kind} column {shown(column.name)} needs a network, which PyTorch trains: "
            f"run pip install '.[networks]' in a clone, or do without it by {other}."
        )


def _train(
    dataset: Dataset, column: Column, learned: Integers, options: Options, progress: Progress
) -> tuple[Dataset, ColumnNetwork]:
    from truthserum_training.column_models.networks.columns import ColumnTask, learn_images, learn_texts

    name, count, classes = column.name, len(dataset.labels), len(dataset.schema.classes)
    labelled, unlabeled = dataset.encoded.cells[name], dataset.unlabeled.cells[name]
    guessed = unlike(unlabeled if options.semi_supervised else [], labelled)
    rows = np.concatenate([learned, count + guessed])
    task = ColumnTask(name, dataset.labels[learned], classes, dataset.data_hash, options, progress)
    files: dict[str, bytes] = {}
    if column.kind == "image":
        cells = [*labelled, *unlabeled]
        graph = learn_images([cells[row] for row in rows], task)
        method = "by MixMatch"
    else:
        graph, tokenizer = learn_texts([dataset.texts[name][row] for row in rows], task)
        dataset, files = _tokenized(dataset, name, tokenizer)
        views = "back-translation" if task.settings.translators else "word edits"
        method = f"by MixText, with views by {views}"
    also = f" and {len(guessed):,} unlabeled {method}" if len(guessed) else " alone"
    notice = (
        f"The network of {shown(name)} learned from {len(learned):,} labelled rows{also}. "
        f"The figures, guards and verdict rest on the other {count - len(learned):,}."
    )
    network = ColumnNetwork(graph, held_out=None, files=files, unseen_rows=count - len(learned))
    return replace(dataset, notices=[*dataset.notices, notice]), network


def _tokenized(dataset: Dataset, name: str, content: bytes) -> tuple[Dataset, dict[str, bytes]]:
    """The data set with this column as its tokens, and the tokenizer's file for the bundle."""
    file = f"column-{list(dataset.encoded.cells).index(name) + 1}.tokenizer.json"
    tokenizer, schema, count = read_tokenizer(content), dataset.schema, len(dataset.labels)
    tokens = [tokens_of(text, tokenizer) for text in dataset.texts[name]]
    columns = [c.model_copy(update={"tokenizer": file}) if c.name == name else c for c in schema.columns]
    tokenized = replace(
        dataset,
        schema=schema.model_copy(update={"columns": columns}),
        encoded=replace(dataset.encoded, cells=dataset.encoded.cells | {name: tokens[:count]}),
        unlabeled=replace(dataset.unlabeled, cells=dataset.unlabeled.cells | {name: tokens[count:]}),
    )
    return tokenized, {file: content}
