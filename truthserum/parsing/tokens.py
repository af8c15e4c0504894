"""Free text as the tokens of a pretrained encoder."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZED_CHARACTERS = 4000
"""More than an encoder's tokens can span, and quick to cut into them."""


def read_tokenizer(content: bytes) -> "Tokenizer":
    """Imported here, so that only a model with such a column pays for it."""
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_buffer(content)
    return tokenizer


def tokens_of(text: str, tokenizer: "Tokenizer") -> NDArray[np.int64]:
    """At least one token, since a graph refuses an empty axis."""
    # The tokenizer refuses half of a surrogate pair, which JSON can carry.
    whole = text[:TOKENIZED_CHARACTERS].encode(errors="replace").decode()
    return np.array(tokenizer.encode(whole).ids or [0], dtype=np.int64)
