"""From one column's cells to its trained and exported network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from truthserum.arrays import Integers
from truthserum.parsing import shown
from truthserum.parsing.tokens import tokens_of
from truthserum_training.column_models.networks.checkpoints import TrainingState
from truthserum_training.column_models.networks.export import column_graph, encoder_graph
from truthserum_training.column_models.networks.images import MIXMATCH, ImageNetwork, ImageViews
from truthserum_training.column_models.networks.parts import Network, Recipe, Views, best_device
from truthserum_training.column_models.networks.pretrained import ImageEncoder
from truthserum_training.column_models.networks.text import MIXTEXT, TextNetwork, TextViews
from truthserum_training.column_models.networks.training import Trainer, default_steps
from truthserum_training.column_models.networks.translation import back_translated
from truthserum_training.options import Options
from truthserum_training.progress import Progress
from truthserum_training.semi_supervised.settings import SemiSupervised
from truthserum_training.semi_supervised.word_edits import edited

_PARITY_ROWS = 8
_EMBEDDED_ROWS = 2000


@dataclass(frozen=True)
class ColumnTask:
    """What a column's network learns from. `labels` are those of the first cells; the others have none."""

    column: str
    labels: Integers
    classes: int
    data_hash: str
    options: Options
    progress: Progress

    @property
    def settings(self) -> SemiSupervised:
        return self.options.semi_supervised or SemiSupervised()

    def checkpoint(self) -> TrainingState:
        """Named for all that the network depends on, so that no other run is taken up by mistake."""
        chosen = self.options.networks
        run = self.data_hash, self.column, self.options.semi_supervised, self.options.seed
        name = sha256(repr((run, chosen.steps, chosen.mirror, MIXMATCH, MIXTEXT)).encode()).hexdigest()[:16]
        return TrainingState(chosen.checkpoints and chosen.checkpoints / f"{name}.pt")


def learn_images(cells: Sequence[NDArray[np.uint8]], task: ColumnTask) -> bytes:
    """The column's graph."""
    torch.manual_seed(task.options.seed)
    views = ImageViews(cells, best_device(), mirror=task.options.networks.mirror)
    return _learn(ImageNetwork(task.classes), views, MIXMATCH, len(cells), cells[:_PARITY_ROWS], task)


def learn_texts(texts: Sequence[str], task: ColumnTask) -> tuple[bytes, bytes]:
    """The column's graph, and its tokenizer."""
    settings, seed = task.settings, task.options.seed
    assert settings.text_encoder is not None
    torch.manual_seed(seed)
    network, count = TextNetwork(settings.text_encoder, task.classes), settings.views or MIXTEXT.views
    if settings.translators:
        wordings = back_translated(
            texts,
            settings.translators,
            views=count,
            seed=seed,
            checkpoint=task.checkpoint().beside("translations"),
            on_text=partial(task.progress, f"Translating {shown(task.column)}"),
        )
    else:
        wordings = edited(texts, count, seed)
    views = TextViews(texts, wordings, network.tokenizer, best_device())
    graph = _learn(network, views, MIXTEXT, len(texts), _checked_tokens(texts, network), task)
    return graph, network.tokenizer.to_str().encode()


def freeze_images(name: str, cells: Sequence[NDArray[np.uint8]]) -> bytes:
    """The graph of the pretrained encoder alone."""
    return encoder_graph(ImageEncoder(name, side=len(cells[0])), cells[:_PARITY_ROWS])


def freeze_texts(name: str, texts: Sequence[str]) -> tuple[bytes, bytes]:
    """The graph of the pretrained encoder alone, and its tokenizer."""
    network = TextNetwork(name, classes=1)
    return encoder_graph(network, _checked_tokens(texts, network)), network.tokenizer.to_str().encode()


def _checked_tokens(texts: Sequence[str], network: TextNetwork) -> list[NDArray[np.int64]]:
    return [tokens_of(text, network.tokenizer) for text in ["", *texts[:_PARITY_ROWS]]]


def _learn(
    network: Network,
    views: Views,
    recipe: Recipe,
    rows: int,
    checked: Sequence[NDArray[Any]],
    task: ColumnTask,
) -> bytes:
    options, column = task.options, shown(task.column)
    training = Trainer(
        network,
        views,
        task.labels,
        np.arange(len(task.labels), rows if options.semi_supervised else 0),
        replace(recipe, views=task.settings.views or recipe.views),
        classes=task.classes,
        settler=task.settings.settler,
        steps=options.networks.steps or default_steps(recipe, rows),
        seed=options.seed,
    )
    stage = f"Training the network of {column} on the {'GPU' if views.device.type == 'cuda' else 'CPU'}"
    averaged = training.run(task.checkpoint(), partial(task.progress, stage))
    task.progress(f"Exporting the network of {column}", 0, 1)
    sample = np.random.default_rng(options.seed).permutation(rows)[:_EMBEDDED_ROWS]
    return column_graph(averaged, training.answers(sample)[0], checked)
