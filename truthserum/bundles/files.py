"""A bundle on disk and in memory: a manifest and the files that it vouches for."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from truthserum.bundles.manifest import FORMAT_VERSION, Manifest
from truthserum.errors import BundleError

MANIFEST_FILE = "manifest.json"
REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Bundle:
    """One exported version of a model. `hash` covers the manifest, and through it the graphs."""

    manifest: Manifest
    files: dict[str, bytes]
    hash: str

    @classmethod
    def of(cls, manifest: Manifest, files: dict[str, bytes]) -> "Bundle":
        return cls(manifest, files, hash_of(manifest_text(manifest)))


class _Versioned(BaseModel):
    format_version: int


def hash_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def manifest_text(manifest: Manifest) -> bytes:
    return manifest.model_dump_json(indent=1).encode()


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
    return Bundle(manifest, files, hash_of(text))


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
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its JSON"
        raise BundleError(f"{folder / MANIFEST_FILE} is damaged at {place}: {fault['msg']}.") from error
