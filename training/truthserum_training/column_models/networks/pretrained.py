"""Pretrained models, by name from Hugging Face or from a folder."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor, nn

from truthserum.errors import InputError


@contextmanager
def loading(name: str, flag: str) -> Iterator[None]:
    """Turns a failure into an InputError. A model of timm's, for one, needs a library that may be absent."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"The model {name!r} cannot be loaded ({cause}): give {flag} a Hugging Face name or a folder."
        ) from error


def pretrained(kind: Any, name: str, flag: str) -> tuple[Any, Any]:
    """A model of an Auto class, and its tokenizer."""
    with loading(name, flag):
        return (
            kind.from_pretrained(name, dtype=torch.float32, trust_remote_code=False),
            transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False),
        )


class ImageEncoder(nn.Module):
    """A vision transformer or a convolutional network. Cells are (rows, side, side, 3), from 0 to 255."""

    def __init__(self, name: str, side: int) -> None:
        super().__init__()
        with loading(name, "--image-encoder"):
            # PyTorch cannot export Swin's fused attention.
            self.encoder = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, attn_implementation="eager", trust_remote_code=False
            )
            if self.encoder.main_input_name != "pixel_values":
                raise ValueError("it does not take an image alone")
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            black, primaries = _scaled_colours(processor)
        self.offsets, self.weights = nn.Buffer(black), nn.Buffer((primaries - black) / 255)
        self._has_class_token = any("cls_token" in part for part, _ in self.encoder.named_parameters())
        # A dense pooler, as ViT has, is seldom among the saved weights, and is then random.
        self._has_pooler = not hasattr(getattr(self.encoder, "pooler", None), "dense")
        # Those with learned positions otherwise take only the size that they were trained on.
        resizable = "interpolate_pos_encoding" in inspect.signature(self.encoder.forward).parameters
        self._settings = {"interpolate_pos_encoding": True} if resizable else {}
        self._own_side = None
        try:
            # On a copy, since Swin keeps the windows that it has shrunk for a small picture.
            with torch.no_grad():
                deepcopy(self)(torch.zeros(1, side, side, 3))
        except (RuntimeError, ValueError):
            self._own_side = getattr(self.encoder.config, "image_size", None)

    def forward(self, cells: Tensor) -> Tensor:
        pixels = (cells.float() @ self.weights + self.offsets).permute(0, 3, 1, 2)
        if self._own_side:
            pixels = nn.functional.interpolate(pixels, size=self._own_side, mode="bilinear")
        outputs = self.encoder(pixels, **self._settings)
        if self._has_pooler and (pooled := outputs.get("pooler_output")) is not None:
            return pooled.flatten(1)
        if (states := outputs.last_hidden_state).dim() == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if self._has_class_token else states.mean(dim=1)


def _scaled_colours(processor: Any) -> tuple[Tensor, Tensor]:
    """What it makes of black, (channels,), and of red, green and blue, (3, channels).

    Whatever it does to rescale, normalise or reorder the channels is linear, and so follows from these.
    """
    pictures = [Image.new("RGB", (64, 64), colour) for colour in ("black", "red", "lime", "blue")]
    pixels = processor(pictures, return_tensors="pt")["pixel_values"].float()
    middles = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
    return middles[0].clone(), middles[1:]
