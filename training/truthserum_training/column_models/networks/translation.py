"""Views of a text by back-translation: into another language, and back."""

from collections.abc import Callable, Sequence

import torch
import transformers

from truthserum.parsing.tokens import TOKENIZED_CHARACTERS
from truthserum_training.column_models.networks.checkpoints import TrainingState
from truthserum_training.column_models.networks.parts import best_device
from truthserum_training.column_models.networks.pretrained import pretrained
from truthserum_training.column_models.networks.text import MOST_TOKENS

_TEXTS_AT_ONCE = 32
_TEMPERATURE = 0.7
"""Sampling makes the views differ even where one pair of models gives them all."""


class _Translator:
    """From NAME, or NAME=PROMPT for a model that must be told what to do."""

    def __init__(self, given: str) -> None:
        name, _, self._prompt = given.partition("=")
        model, self._tokenizer = pretrained(transformers.AutoModelForSeq2SeqLM, name, "--translator")
        self._model = model.to(best_device())

    def __call__(self, texts: Sequence[str]) -> list[str]:
        prompted = [f"{self._prompt} {text[:TOKENIZED_CHARACTERS]}".strip() for text in texts]
        batch = self._tokenizer(
            prompted, return_tensors="pt", padding=True, truncation=True, max_length=MOST_TOKENS
        ).to(self._model.device)
        tokens = self._model.generate(
            input_ids=batch["input_ids"],
            attention_mask=batch["attention_mask"],
            do_sample=True,
            num_beams=1,
            temperature=_TEMPERATURE,
            max_new_tokens=2 * batch["input_ids"].shape[1],
        )
        translated: list[str] = self._tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return translated


def back_translated(
    texts: Sequence[str],
    translators: Sequence[tuple[str, str]],
    *,
    views: int,
    seed: int,
    checkpoint: TrainingState,
    on_text: Callable[[int, int], None],
) -> list[list[str]]:
    """For each view, every text in other words. The pairs of `translators` take turns at the views."""
    done: list[str] = checkpoint.load() or []
    total = views * len(texts)
    pairs = [(_Translator(out), _Translator(back)) for out, back in translators] if len(done) < total else []
    while len(done) < total:
        on_text(len(done), total)
        view, start = divmod(len(done), len(texts))
        out, back = pairs[view % len(pairs)]
        torch.manual_seed(seed + len(done))
        batch = texts[start : start + _TEXTS_AT_ONCE]
        # A model makes something up for a blank text, and now and then gives nothing for a real one.
        done += [text and (other or text) for text, other in zip(batch, back(out(batch)), strict=True)]
        checkpoint.save(done, last=len(done) == total)
    return [done[start : start + len(texts)] for start in range(0, total, len(texts))]
