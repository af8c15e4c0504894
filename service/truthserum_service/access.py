"""API keys: who may ask for decisions, and who may read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from hmac import compare_digest
from typing import Literal, get_args

from truthserum.errors import InputError
from truthserum_service.errors import ForbiddenError, UnauthenticatedError

Scope = Literal["predict", "audit"]

_SCOPE = "|".join(get_args(Scope))
_ENTRY = re.compile(rf"([\w.@-]{{1,64}}):((?:{_SCOPE})(?:\+(?:{_SCOPE}))?):([!-~]{{16,}})")


@dataclass(frozen=True)
class ApiKey:
    """Only the secret's hash is kept."""

    name: str
    scopes: frozenset[str]
    digest: bytes = field(repr=False)


def parse_keys(text: str) -> tuple[ApiKey, ...]:
    """Entries of NAME:SCOPES:SECRET, parted by commas or white space. No error quotes one."""
    keys: dict[bytes, ApiKey] = {}
    for number, entry in enumerate(text.replace(",", " ").split(), start=1):
        if not (match := _ENTRY.fullmatch(entry)):
            raise InputError(
                f"API key {number} is not NAME:SCOPES:SECRET, with SCOPES one of predict, audit and "
                "predict+audit, and a SECRET of 16 or more ASCII characters."
            )
        name, scopes, secret = match.groups()
        if (digest := _digest(secret)) in keys:
            raise InputError(f"API key {number} has the secret of an earlier one: give each its own.")
        keys[digest] = ApiKey(name, frozenset(scopes.split("+")), digest)
    return tuple(keys.values())


def admit(keys: Sequence[ApiKey], secret: str | None, scope: Scope | None) -> str | None:
    """The name of the key with this secret. With no `scope` any key will do; with no keys, anybody."""
    if not keys:
        return None
    if secret is None:
        raise UnauthenticatedError("Send an API key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
    # Hashes have one length, and all are compared, so the time taken says nothing of a secret.
    digest = _digest(secret)
    matches = [key for key in keys if compare_digest(key.digest, digest)]
    if not matches:
        raise UnauthenticatedError("That API key is not known.")
    if scope is not None and scope not in matches[0].scopes:
        raise ForbiddenError(f"This needs an API key with the scope '{scope}'.")
    return matches[0].name


def _digest(secret: str) -> bytes:
    return sha256(secret.encode()).digest()
