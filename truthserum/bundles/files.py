"""A bundle on disk and in memory: a manifest and the files that it vouches for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from truthserum.bundles import format_1, format_2
from truthserum.bundles.manifest import FORMAT_VERSION, Manifest
from truthserum.errors import BundleError

MANIFEST_FILE = "manifest.json"
REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Bundle:
    """One exported version of a model. `text` is the manifest as it is stored, in whatever format."""

    manifest: Manifest
    text: bytes
    files: dict[str, bytes]

    @classmethod
    def of(cls, manifest: Manifest, files: dict[str, bytes]) -> "Bundle":
        return cls(manifest, manifest.model_dump_json(indent=1).encode(), files)

    @classmethod
    def from_bytes(cls, content: Mapping[str, bytes]) -> "Bundle":
        """The inverse of `as_bytes`."""
        files = dict(content)
        text = files.pop(MANIFEST_FILE)
        return cls(_parse(text, Path("The bundle")), text, files)

    def as_bytes(self) -> dict[str, bytes]:
        """Each file by its name, the manifest among them."""
        return {**self.files, MANIFEST_FILE: self.text}

    @cached_property
    def hash(self) -> str:
        """It covers the manifest, and through it the graphs."""
        return hash_of(self.text)


class _Versioned(BaseModel):
    format_version: int


def hash_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """The manifest alone, with no check of the graphs."""
    return _parse(_read(folder, MANIFEST_FILE), folder)


def read_bundle(folder: Path) -> Bundle:
    """Read a bundle, and refuse it unless every file has the hash that the manifest gives."""
    text = _read(folder, MANIFEST_FILE)
    manifest = _parse(text, folder)
    files = {name: _read(folder, name) for name in manifest.file_hashes}
    for name, content in files.items():
        if hash_of(content) != manifest.file_hashes[name]:
            raise BundleError(f"{folder / name} is truncated or altered: its hash is not the manifest's.")
    return Bundle(manifest, text, files)


def _read(folder: Path, name: str) -> bytes:
    if Path(name).name != name:
        raise BundleError(f"The manifest in {folder} names a file outside the bundle: {name}.")
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise BundleError(f"{folder / name} cannot be read: {error.strerror}.") from error


def _parse(text: bytes, folder: Path) -> Manifest:
    try:
        if (version := _Versioned.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise BundleError(
                f"{folder} has format version {version}, and this truthserum reads up to {FORMAT_VERSION}: "
                "upgrade truthserum."
            )
        if version == FORMAT_VERSION:
            return Manifest.model_validate_json(text)
        stored = json.loads(text)
        return Manifest.model_validate(
            format_2.upgraded(format_1.upgraded(stored) if version == 1 else stored)
        )
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its JSON"
        raise BundleError(f"{folder / MANIFEST_FILE} is damaged at {place}: {fault['msg']}.") from error
    except (LookupError, TypeError, ValueError) as error:
        raise BundleError(
            f"{folder / MANIFEST_FILE} is damaged: it is not of the format that it names ({error!r})."
        ) from error
