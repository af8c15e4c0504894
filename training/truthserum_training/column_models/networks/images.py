"""MixMatch's network and views."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from truthserum_training.column_models.networks.parts import MixUp, Network, Recipe

MIXMATCH = Recipe(
    views=5,
    passes=100,
    labelled_batch=64,
    unlabeled_batch=128,
    temperature=0.5,
    mixing=0.75,
    unlabeled_weight=2.0,
    ramp=3000,
)

_WIDTHS = (32, 64, 64, 128, 128, 256, 256)
_HALVED_AFTER = (0, 2, 4)
_SHIFT = 1 / 8


class ImageNetwork(Network):
    """Seven convolutions, about 1.2 million weights. Cells are (rows, side, side, 3), from 0 to 255."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers = []
        for position, (before, width) in enumerate(zip((3, *_WIDTHS), _WIDTHS, strict=False)):
            layers += [nn.Conv2d(before, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
            layers += [nn.MaxPool2d(2)] * (position in _HALVED_AFTER)
        self.body = nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.head = nn.Linear(_WIDTHS[-1], classes)

    def forward(self, cells: Tensor, mix: MixUp | None = None) -> Tensor:
        pixels = cells.float() / 64 - 2
        return self.body((pixels if mix is None else mix(pixels)).permute(0, 3, 1, 2)).mean(dim=(2, 3))

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr": 3e-3, "weight_decay": 0.2}]


class ImageViews:
    """Each view is shifted at random and, if `mirror`, flipped half of the time."""

    def __init__(self, cells: Sequence[NDArray[np.uint8]], device: torch.device, *, mirror: bool) -> None:
        self.device, self._mirror = device, mirror
        self._images = torch.as_tensor(np.stack(cells), device=device)

    def plain(self, rows: Tensor) -> Tensor:
        return self._images[rows]

    def view(self, rows: Tensor, number: int | None = None) -> Tensor:
        side = self._images.shape[1]
        reach, last = round(side * _SHIFT), side - 1
        shifts = torch.randint(-reach, reach + 1, (2, len(rows), 1), device=self.device)
        # Beyond an edge the picture is reflected.
        down, across = last - (last - (torch.arange(side, device=self.device) + shifts).abs()).abs()
        if self._mirror:
            across = torch.where(torch.rand(len(rows), 1, device=self.device) < 0.5, last - across, across)
        return self._images[rows[:, None, None], down[:, :, None], across[:, None, :]]
