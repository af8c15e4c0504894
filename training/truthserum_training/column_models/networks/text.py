"""MixText's network and views."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn

from truthserum.errors import InputError
from truthserum.parsing.tokens import tokens_of
from truthserum_training.column_models.networks.parts import MixUp, Network, Recipe
from truthserum_training.column_models.networks.pooling import Pooling
from truthserum_training.column_models.networks.pretrained import loading, pretrained

MIXTEXT = Recipe(
    views=3,
    passes=8,
    labelled_batch=16,
    unlabeled_batch=48,
    temperature=0.5,
    mixing=0.75,
    unlabeled_weight=1.0,
    ramp=400,
)

MOST_TOKENS = 128
_HEAD_WIDTH = 128
_PADDING = -1
_RATE_TIMES_WIDTH = 0.012
"""A narrow encoder needs longer strides. This gives MiniLM about 3e-5."""


class TextNetwork(Network):
    """A pretrained encoder, its own pooling of the tokens, and a small head. Cells are (rows, tokens)."""

    def __init__(self, name: str, classes: int) -> None:
        super().__init__()
        self.encoder, tokenizer = pretrained(transformers.AutoModel, name, "--text-encoder")
        config = self.encoder.config
        if config.is_encoder_decoder or not self._layers() or not tokenizer.is_fast:
            raise InputError(f"{name!r} is not an encoder like BERT: give --text-encoder one that is.")
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(min(MOST_TOKENS, tokenizer.model_max_length))
        with loading(name, "--text-encoder"):
            self._pooling = Pooling.of(name)
        self._unpooled = self._take_prefix(tokenizer.all_special_ids)
        self._padding = tokenizer.pad_token_id or 0
        # Few labels touch few words, and the others should keep their places beside those.
        self.encoder.get_input_embeddings().requires_grad_(False)
        width = config.hidden_size * len(self._pooling.modes)
        self.head = nn.Sequential(nn.Linear(width, _HEAD_WIDTH), nn.Tanh(), nn.Linear(_HEAD_WIDTH, classes))

    def forward(self, cells: Tensor, mix: MixUp | None = None) -> Tensor:
        present = cells != _PADDING
        with nullcontext() if mix is None else self._mixing(mix):
            states = self.encoder(
                input_ids=torch.where(present, cells, self._padding), attention_mask=present.long()
            ).last_hidden_state
        # A blank text gets no prefix, and its last token is pooled in any case.
        first = (present.sum(dim=1, keepdim=True) - 1).clamp(max=self._unpooled)
        return self._pooling(states, present & (present.cumsum(dim=1) > first))

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate = _RATE_TIMES_WIDTH / self.encoder.config.hidden_size
        return [
            {"params": [part for part in self.encoder.parameters() if part.requires_grad], "lr": rate},
            {"params": list(self.head.parameters()), "lr": 1e-3},
        ]

    def _take_prefix(self, special_ids: Sequence[int]) -> int:
        """Put it into the tokenizer, which the bundle keeps. Returns how many first tokens go unpooled."""
        pooling, own = self._pooling, self.tokenizer.normalizer
        *leading, last = tokens_of(pooling.prefix, self.tokenizer).tolist()
        steps: list[Any] = [normalizers.Prepend(pooling.prefix)] if pooling.prefix else []
        steps += [normalizers.Lowercase()] if pooling.lower_case else []
        if steps:
            self.tokenizer.normalizer = normalizers.Sequence([*steps, own] if own else steps)
        return len(leading) + (last not in special_ids) if pooling.prefix and not pooling.pools_prefix else 0

    def _mixing(self, mix: MixUp) -> AbstractContextManager[object]:
        """While this lasts, the hidden states are blended after one layer of the upper half."""

        def blend(_layer: nn.Module, _inputs: object, output: Any) -> Any:
            return (mix(output[0]), *output[1:]) if isinstance(output, tuple) else mix(output)

        layers = self._layers()
        layer = layers[int(torch.randint(len(layers) // 2, len(layers), ()))]
        hook: AbstractContextManager[object] = layer.register_forward_hook(blend)
        return hook

    def _layers(self) -> list[nn.Module]:
        count = getattr(self.encoder.config, "num_hidden_layers", 0)
        stacks = (part for part in self.encoder.modules() if isinstance(part, nn.ModuleList))
        return next((list(stack) for stack in stacks if len(stack) == count), [])


class TextViews:
    """`views` hold, for each view, every text in other words."""

    def __init__(
        self, texts: Sequence[str], views: Sequence[Sequence[str]], tokenizer: Tokenizer, device: torch.device
    ) -> None:
        self.device = device
        tokens = np.full((1 + len(views), len(texts), MOST_TOKENS), _PADDING, dtype=np.int32)
        for copy, wordings in zip(tokens, [texts, *views], strict=True):
            for row, text in zip(copy, wordings, strict=True):
                found = tokens_of(text, tokenizer)
                row[: len(found)] = found
        self._tokens = torch.as_tensor(tokens, device=device)

    def plain(self, rows: Tensor) -> Tensor:
        return _trimmed(self._tokens[0, rows])

    def view(self, rows: Tensor, number: int | None = None) -> Tensor:
        copies = torch.randint_like(rows, len(self._tokens)) if number is None else 1 + number
        return _trimmed(self._tokens[copies, rows])


def _trimmed(tokens: Tensor) -> Tensor:
    return tokens[:, : int((tokens != _PADDING).sum(dim=1).max())].long()
