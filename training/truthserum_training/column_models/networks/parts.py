"""What images and text each supply to the one training loop."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass(frozen=True)
class MixUp:
    """Blends each row of a batch with a partner, whether as pixels, hidden states or targets."""

    partners: Tensor  # (rows,)
    own_share: Tensor  # (rows,): a half or more, so that a blend still counts as its own row

    def __call__(self, batch: Tensor) -> Tensor:
        share = self.own_share.view(-1, *[1] * (batch.dim() - 1)).to(batch.dtype)
        return torch.lerp(batch[self.partners], batch, share)


class Network(nn.Module):
    """An embedding, and a head that turns it into logits."""

    head: nn.Module

    def forward(self, cells: Tensor, mix: MixUp | None = None) -> Tensor:
        """(rows, width): the embedding of a batch of cells."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For AdamW, each with its highest learning rate."""
        raise NotImplementedError


class Views(Protocol):
    """A column's cells on the device, labelled rows first."""

    device: torch.device

    def plain(self, rows: Tensor) -> Tensor:
        """These rows as they are served."""

    def view(self, rows: Tensor, number: int | None = None) -> Tensor:
        """An augmented copy of these rows: the view of this number, or any."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of one kind of network."""

    views: int
    passes: int  # over all rows, unless the user names the steps
    labelled_batch: int
    unlabeled_batch: int
    temperature: float
    mixing: float  # a blend's shares come from Beta(mixing, mixing)
    unlabeled_weight: float  # at the end of a run; it grows from nothing
    ramp: int  # a run of fewer steps than this ends short of that weight
