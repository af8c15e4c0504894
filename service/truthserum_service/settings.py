"""What a server is started with. `truthserum serve --help` describes each setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from truthserum.asking.jury_file import JuryFile
from truthserum_service.access import ApiKey

LARGEST_BODIES_HELD = 4
"""A worker holds the bytes of this many of the largest bodies in requests, and as many in unread replies."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    models: Path = Path("models")
    audit_url: str = "sqlite:///audit.db"
    default_model: str | None = None
    api_keys: tuple[ApiKey, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    max_body_bytes: int = 16 * 1024 * 1024
    max_rows: int = 10_000
    max_requests: int = 1024
    request_timeout: float = 30.0
    access_log: bool = False
    workers: int = 1
    juries: Mapping[str, JuryFile] = field(default_factory=dict)  # by model

    def calls_at_once(self, concurrency: int | None) -> int:
        """One worker's share of a voter's limit."""
        return self.max_requests if concurrency is None else max(1, concurrency // self.workers)
