"""Free text in any script, as hashed terms. Bundles store these hashes, so they must never change."""

import re
import unicodedata
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

READ_CHARACTERS = 20_000
"""How much of a text is read."""

_FRAGMENT_CHARACTERS = 300
_FRAGMENT_LENGTHS = (2, 3, 4)
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each character stands for one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED}]+|[{_MARKS}]+)+|\S")
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?<!\S)\W?[^\W\d{_UNSPACED}]\S*")
_DIGIT = re.compile(r"\d")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def terms_of(text: str) -> NDArray[np.int64]:
    """The distinct words, word pairs and fragments of words. Fragments are odd numbers, the others even."""
    folded = unicodedata.normalize("NFKC", text[:READ_CHARACTERS]).casefold().replace("\u2019", "'")
    tokens = _TOKEN.findall(folded)
    words = np.array([crc32(token.encode(errors="replace")) for token in tokens], dtype=np.uint64)
    # Fragments carry a short text. In a long one the words suffice, and take far less memory.
    start = _DIGIT.sub("0", f" {' '.join(folded[:_FRAGMENT_CHARACTERS].split())} ")
    characters = np.frombuffer(start.encode("utf-32-le", errors="replace"), dtype="<u4").astype(np.uint64)
    whole = np.concatenate([_runs(words, 1), _runs(words, 2)])
    fragments = np.concatenate([_runs(characters, length) for length in _FRAGMENT_LENGTHS])
    return np.unique(np.concatenate([whole << 1, fragments << 1 | 1]))


def _runs(items: NDArray[np.uint64], length: int) -> NDArray[np.int64]:
    """A 40-bit hash of each run of `length` items."""
    hashes = np.full(max(len(items) - length + 1, 0), length, dtype=np.uint64)
    for offset in range(length):
        hashes = (hashes + items[offset : offset + len(hashes)]) * _MULTIPLIER
    return (hashes >> np.uint64(24)).astype(np.int64)


def count_words(text: str) -> int:
    """About how many words a text has, not counting numbers."""
    return len(_WORD.findall(text))
