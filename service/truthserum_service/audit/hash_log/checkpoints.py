"""Checkpoints: the last block of each lane of the log, signed with Ed25519 and kept outside the store."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import orjson
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel
from sqlalchemy import select

from truthserum.errors import InputError
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import log


class Head(BaseModel):
    """A lane's last block. Its hash commits to all the blocks before it."""

    lane: int
    number: int
    hash: str


class Checkpoint(BaseModel):
    format: Literal["truthserum checkpoint 1"] = "truthserum checkpoint 1"
    time: str
    heads: list[Head]
    public_key: str
    signature: str = ""

    def signed_bytes(self) -> bytes:
        return orjson.dumps(self.model_dump(exclude={"signature"}), option=orjson.OPT_SORT_KEYS)


def take_checkpoint(database: Database, key: Ed25519PrivateKey) -> Checkpoint:
    heads: list[Head] = []
    last = (
        select(log.c.lane, log.c.number, log.c.hash).order_by(log.c.lane.desc(), log.c.number.desc()).limit(1)
    )
    with database.snapshot() as connection:
        while row := connection.execute(last.where(log.c.lane < heads[0].lane) if heads else last).first():
            heads.insert(0, Head(lane=row.lane, number=row.number, hash=row.hash.hex()))
    checkpoint = Checkpoint(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        heads=heads,
        public_key=key.public_key().public_bytes_raw().hex(),
    )
    checkpoint.signature = key.sign(checkpoint.signed_bytes()).hex()
    return checkpoint


def read_checkpoint(path: Path, public_key: str | None) -> Checkpoint:
    """With no `public_key`, the signature is checked against the key that the file itself names."""
    try:
        checkpoint = Checkpoint.model_validate_json(path.read_bytes())
        signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(checkpoint.public_key))
        signer.verify(bytes.fromhex(checkpoint.signature), checkpoint.signed_bytes())
    except InvalidSignature:
        raise InputError(f"{path} was changed after it was signed.") from None
    except ValueError:
        raise InputError(f"{path} is not a file that `truthserum audit checkpoint` wrote.") from None
    if public_key is not None and public_key.lower() != checkpoint.public_key:
        raise InputError(f"{path} was signed by another key, {checkpoint.public_key}.")
    return checkpoint


def make_key(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(pem)


def read_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 private key in PEM with no password.")
    return key
