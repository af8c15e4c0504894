"""The image and text half of `benchmarks.semi_supervised.compare`. It needs the `networks` extra."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.semi_supervised.methods import METHODS, UDA_CONFIDENCE, Size, close_vote_counts
from truthserum_training.column_models.networks.checkpoints import TrainingState
from truthserum_training.column_models.networks.images import MIXMATCH, ImageNetwork, ImageViews
from truthserum_training.column_models.networks.parts import MixUp, Recipe, best_device
from truthserum_training.column_models.networks.text import MIXTEXT, TextNetwork, TextViews
from truthserum_training.column_models.networks.training import Trainer, default_steps
from truthserum_training.semi_supervised.pseudo_labels import sharpen
from truthserum_training.semi_supervised.word_edits import edited

SEED = 0
LABELLED_SHARE_OF_IMAGES = 14_000 / 50_000
LABELLED_TEXTS_OF_A_CLASS = 100
VALIDATION_ROWS = 1000
UDA_TEMPERATURE = 0.4


@dataclass(frozen=True)
class Data:
    """Cells and their true labels: labelled rows, then unlabeled, validation and test rows."""

    cells: np.ndarray
    labels: np.ndarray
    labelled: int
    unlabeled: int

    @property
    def parts(self) -> list[np.ndarray]:
        ends = np.cumsum([self.labelled, self.unlabeled, VALIDATION_ROWS])
        return np.split(np.arange(len(self.labels)), ends)


def load(folder: Path, name: str, size: Size) -> Data:
    """The paper's amounts of labels: 28% of the training images, or 100 texts of each class."""
    if name == "ag_news":
        train, test = (pd.read_csv(folder / "text" / f"{name}.{part}.csv.gz") for part in ("train", "test"))
        both = pd.concat([train, test])
        cells, labels = both["text"].to_numpy(), np.unique(both["label"], return_inverse=True)[1]
        is_test, labelled = np.arange(len(both)) >= len(train), LABELLED_TEXTS_OF_A_CLASS * (labels.max() + 1)
    else:
        archive = np.load(folder / "images" / f"{name}.npz")
        cells, labels, is_test = archive["images"], archive["labels"].astype(np.int64), archive["is_test"]
        labelled = round(LABELLED_SHARE_OF_IMAGES * (~is_test).sum())
        side, block = size.image_size, cells.shape[1] // size.image_size
        if block > 1:
            cells = cells.reshape(-1, side, block, side, block, 3).mean((2, 4), np.float32).astype(np.uint8)
    labelled = size.labels or labelled
    rows = np.random.default_rng(SEED).permutation(np.flatnonzero(~is_test))
    # The classes take turns, so that every part has as many of each.
    turns = pd.Series(labels[rows]).groupby(labels[rows]).cumcount().to_numpy()
    order = np.concatenate([rows[np.argsort(turns, kind="stable")], np.flatnonzero(is_test)])
    return Data(cells[order], labels[order], int(labelled), int(len(rows) - labelled - VALIDATION_ROWS))


class Uda(Trainer):
    """Xie et al., 2019: no vote and no MixUp. A view learns the plain row's answer, where that is sure."""

    def guesses(self, rows: np.ndarray) -> np.ndarray:
        answers = self.answers(rows)[1]
        return sharpen(answers, UDA_TEMPERATURE) * (answers.max(axis=1, keepdims=True) >= UDA_CONFIDENCE)

    def loss(self, labelled: Tensor, unlabeled: Tensor, targets: Tensor, mix: MixUp, weight: float) -> Tensor:
        cells, known = self.views.view(torch.cat([labelled, unlabeled])), len(labelled)
        if isinstance(self.views, ImageViews) and len(unlabeled):
            cells = torch.cat([cells[:known].float(), _distorted(cells[known:].float())])
        logits = self.network.head(self.network(cells)).float()
        losses = functional.cross_entropy(logits, targets, reduction="none")
        return losses[:known].mean() + losses[known:].sum() / max(len(unlabeled), 1)


def _distorted(images: Tensor) -> Tensor:
    """For UDA's RandAugment, on a whole batch: a turn, shear and zoom, other colours, and a cut-out."""
    rows, side = images.shape[:2]

    def around_zero(reach: float, *shape: int) -> Tensor:
        return torch.empty(rows, *shape, device=images.device).uniform_(-reach, reach)

    with torch.autocast(images.device.type, enabled=False):
        pixels = images.permute(0, 3, 1, 2)
        warp = torch.eye(2, 3, device=images.device) + around_zero(0.25, 2, 3)
        grid = functional.affine_grid(warp, list(pixels.shape), align_corners=False)
        pixels = functional.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)
    for axes in (1, (1, 2, 3)):  # saturation, then contrast
        pixels = torch.lerp(pixels.mean(axes, keepdim=True), pixels, 1 + around_zero(0.6, 1, 1, 1))
    pixels = (pixels * (1 + around_zero(0.4, 1, 1, 1))).clamp(0, 255)
    near = (torch.linspace(-1, 1, side, device=images.device) - around_zero(1, 2, 1)).abs() < 0.4
    return pixels.masked_fill(near[:, :1, :, None] & near[:, 1:, None, :], 128).permute(0, 2, 3, 1)


def training_of(data: Data, method: str, recipe: Recipe, size: Size) -> Trainer:
    """Every method gets the same network, the same start and the same number of steps."""
    classes, device = int(data.labels.max()) + 1, best_device()
    torch.manual_seed(SEED)
    recipe = replace(recipe, views=METHODS[method].views or recipe.views)
    if size.batch:
        unlabeled_batch = size.batch * recipe.unlabeled_batch // recipe.labelled_batch
        recipe = replace(recipe, labelled_batch=size.batch, unlabeled_batch=unlabeled_batch)
    if data.cells.ndim == 1:
        network, texts = TextNetwork(size.text_encoder, classes), data.cells.tolist()
        views = TextViews(texts, edited(texts, recipe.views, SEED), network.tokenizer, device)
    else:
        network, views = ImageNetwork(classes), ImageViews(data.cells, device, mirror=True)
    return (Uda if method == "uda" else Trainer)(
        network,
        views,
        data.labels[: data.labelled],
        data.parts[1][: 0 if method == "labels" else None],
        recipe,
        classes=classes,
        settler=METHODS[method].settler,
        steps=size.steps or default_steps(recipe, data.labelled + data.unlabeled),
        seed=SEED,
    )


def measure(folder: Path, name: str, method: str, size: Size, checkpoint: Path) -> dict[str, Any]:
    """Train one network, and score its head."""
    data, started = load(folder, name, size), time.monotonic()
    training = training_of(data, method, MIXTEXT if name == "ag_news" else MIXMATCH, size)
    training.run(TrainingState(checkpoint), lambda _done, _total: None)
    _, unlabeled, validation, test = data.parts
    device = training.views.device
    result: dict[str, Any] = {
        "rows": [len(part) for part in data.parts],
        "steps": training.steps,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "seconds": time.monotonic() - started,
    }
    for part, rows in (("validation", validation), ("test", test)):
        right = training.answers(rows)[1].argmax(axis=1) == data.labels[rows]
        result |= {part: float(right.mean()), f"{part}_mistakes": rows[~right].tolist()}
    if method == "views":
        torch.manual_seed(SEED)
        examples = training.examples(validation, data.labels)
        result["close_votes"] = close_vote_counts(training.vote(unlabeled), examples, data.labels[unlabeled])
    checkpoint.unlink()
    return result
