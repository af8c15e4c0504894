"""Decisions' ids."""

from uuid_utils import uuid7


def new_ids(count: int) -> list[str]:
    """UUIDs of version 7, which start with their time."""
    return [str(uuid7()) for _ in range(count)]
