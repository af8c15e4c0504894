"""How a text encoder's makers turn its tokens into one embedding, as sentence-transformers' files say."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.utils import cached_file

_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""Older files have a switch for each mode, and newer ones name the modes."""

_E5 = re.compile(r"\be5-(small|base|large)(?!-instruct)")
"""These models were trained with a prefix that only their model cards state."""


@dataclass(frozen=True)
class Pooling:
    """An encoder that has no such files gets the mean over its tokens, and no prefix."""

    modes: list[str]
    prefix: str
    pools_prefix: bool
    lower_case: bool

    @classmethod
    def of(cls, name: str) -> "Pooling":
        """Raises ValueError for a mode that is not known."""
        folders = [one["path"] for one in _read(name, "modules.json") if one["type"].endswith(".Pooling")]
        settings = _read(name, f"{folders[0]}/config.json") if folders else {}
        named = settings.get("pooling_mode") or [mode for key, mode in _MODES.items() if settings.get(key)]
        modes = [named] if isinstance(named, str) else named or ["mean"]
        if unknown := [mode for mode in modes if mode not in _MODES.values()]:
            raise ValueError(f"its pooling, {unknown[0]}, is not supported")
        return cls(
            modes=modes,
            prefix=_prefix(name),
            pools_prefix=settings.get("include_prompt", True),
            lower_case=_read(name, "sentence_bert_config.json").get("do_lower_case", False),
        )

    def __call__(self, states: Tensor, pooled: Tensor) -> Tensor:
        """From (rows, tokens, width) `states`, of which each row's `pooled` tokens count."""
        return torch.cat([_pool(mode, states, pooled[:, :, None]) for mode in self.modes], dim=1)


def _pool(mode: str, states: Tensor, pooled: Tensor) -> Tensor:
    if mode == "max":
        return states.masked_fill(~pooled, -torch.inf).amax(dim=1)
    ranks = pooled.cumsum(dim=1) * pooled
    weights = {
        "cls": ranks == 1,
        "lasttoken": ranks == pooled.sum(dim=1, keepdim=True),
        "weightedmean": torch.ones_like(ranks).cumsum(dim=1) * pooled,
    }.get(mode, pooled)
    total = weights.sum(dim=1)
    return (states * weights).sum(dim=1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def _prefix(name: str) -> str:
    """Its default prompt, or else the one for classification."""
    settings = _read(name, "config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    for choice in (settings.get("default_prompt_name"), "classification", "Classification"):
        if prompt := prompts.get(choice):
            return str(prompt)
    return "query: " if _E5.search(Path(name).name) else ""


def _read(name: str, file: str) -> Any:
    """Empty if the model has no such file."""
    try:
        path = cached_file(name, file)
    except OSError:
        return {}
    return json.loads(Path(path).read_bytes()) if path else {}
