"""Recognising the rows that a model was trained on, so that it is never measured on them."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from truthserum.arrays import Flags, Integers
from truthserum.encoding.rows import Encoded

TRAINING_ROWS_FILE = "training-rows.bin"

_FINGERPRINT = np.dtype("<u8")
_BEYOND_CHANCE = 3


def fingerprints(encoded: Encoded) -> Integers:
    """(rows,): a hash of what the voters see, so that every spelling of a row has the same one."""
    # Adding zero turns -0.0 into 0.0, whose bytes differ.
    rows = zip(
        encoded.features + np.float32(0), encoded.votes, encoded.numbers, *encoded.cells.values(), strict=True
    )
    digests = (blake2b(b"|".join(map(np.ndarray.tobytes, row)), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), _FINGERPRINT)


@dataclass(frozen=True)
class TrainingRows:
    """Fingerprints. A table with few possible inputs has `common` ones, which fresh rows have too."""

    telling: Integers
    common: Integers
    coincidences: int  # how many rows of a fresh table as large would have a telling fingerprint by chance

    @classmethod
    def of(cls, encoded: Encoded, distinctive: Flags) -> "TrainingRows":
        """`distinctive` marks the rows that no other would equal by chance."""
        found, first, counts = np.unique(fingerprints(encoded), return_index=True, return_counts=True)
        telling = distinctive[first] | (counts == 1)
        # Good and Turing: left out, each row of a pair would match one that was seen once.
        return cls(found[telling], found[~telling], 2 * int((counts[~telling] == 2).sum()))

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainingRows":
        numbers = np.frombuffer(content, _FINGERPRINT)
        end = 2 + int(numbers[1])
        return cls(numbers[2:end], numbers[end:], int(numbers[0]))

    def to_bytes(self) -> bytes:
        header = np.array([self.coincidences, len(self.telling)], _FINGERPRINT)
        return np.concatenate([header, self.telling, self.common]).tobytes()

    def among(self, encoded: Encoded) -> Flags:
        """(rows,): those equal to a training row, unless so few are that chance explains it."""
        found = fingerprints(encoded)
        telling = np.isin(found, self.telling)
        by_chance = self.coincidences / max(len(self.telling) + len(self.common), 1)
        if telling.sum() <= len(found) * min(_BEYOND_CHANCE * by_chance, (1 + by_chance) / 2):
            return np.zeros(len(found), dtype=np.bool_)
        return telling | np.isin(found, self.common)
