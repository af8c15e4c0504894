"""Pretrained models, by name from Hugging Face or from a folder."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from truthserum.errors import InputError


@contextmanager
def _loading(name: str, flag: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"The model {name!r} cannot be loaded ({cause}): give {flag} a Hugging Face name or a folder."
        ) from error


def pretrained(kind: Any, name: str, flag: str) -> tuple[Any, Any]:
    """A model of an Auto class, and its tokenizer."""
    with _loading(name, flag):
        return (
            kind.from_pretrained(name, dtype=torch.float32, trust_remote_code=False),
            transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False),
        )


class ImageEncoder(nn.Module):
    """A vision transformer or a convolutional network. Cells are (rows, side, side, 3), from 0 to 255."""

    def __init__(self, name: str) -> None:
        super().__init__()
        with _loading(name, "--image-encoder"):
            self.encoder = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False
            )
            if self.encoder.main_input_name != "pixel_values":
                raise ValueError("it does not take an image alone")
            # The processor itself would need torchvision, and only its two constants are wanted.
            scaling, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
        self.mean = nn.Buffer(torch.tensor(scaling.get("image_mean", 0.5)))
        self.spread = nn.Buffer(torch.tensor(scaling.get("image_std", 0.5)))
        # Those with learned positions otherwise take only the size that they were trained on.
        resizable = "interpolate_pos_encoding" in inspect.signature(self.encoder.forward).parameters
        self._settings = {"interpolate_pos_encoding": True} if resizable else {}

    def forward(self, cells: Tensor) -> Tensor:
        pixels = ((cells.float() / 255 - self.mean) / self.spread).permute(0, 3, 1, 2)
        states = self.encoder(pixels, **self._settings).last_hidden_state
        # A transformer's first token stands for the whole picture.
        return states[:, 0] if states.dim() == 3 else states.mean(dim=(2, 3))
