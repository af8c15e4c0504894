"""What a user can choose about learning from unlabeled rows, and about the columns' networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truthserum_training.semi_supervised.pseudo_labels import Settler

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_ENCODER = "facebook/dinov2-small"


@dataclass(frozen=True, kw_only=True)
class SemiSupervised:
    views: int | None = None  # the paper's: 5, or 3 for text
    settler: Settler = "mean"
    text_encoder: str | None = TEXT_ENCODER  # with None, text is read as in ordinary training
    translators: Sequence[tuple[str, str]] = ()  # each a model into another language, and one back


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    frozen: Mapping[str, str] = field(default_factory=dict)  # for text and image columns, an encoder's name
    steps: int | None = None  # by default they grow with the rows
    mirror: bool = False  # whether an image keeps its class in a mirror
    checkpoints: Path | None = None  # a folder
