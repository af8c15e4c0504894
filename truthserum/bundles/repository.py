"""The model repository: a folder of `<name>/<version>/` bundles."""

import errno
import os
import re
import shutil
from pathlib import Path
from uuid import uuid4

from truthserum.bundles.files import REPORT_FILE, Bundle
from truthserum.errors import BundleError, InputError, NotFoundError

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_VERSION = re.compile(r"[1-9][0-9]{0,8}")
_PIN_FILE = "pinned"


def check_name(name: str) -> str:
    """A name becomes a folder and part of a URL, so it is kept plain."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} cannot name a model: use up to 64 letters, digits, '.', '_' and '-', "
            "and start with a letter or digit."
        )
    return name


def parse_reference(reference: str) -> tuple[str, int | None]:
    """Split NAME[:VERSION]."""
    name, colon, version = reference.partition(":")
    if colon and not _VERSION.fullmatch(version):
        raise InputError(f"{version!r} is not a version: write NAME or NAME:VERSION, such as {name}:1.")
    return check_name(name), int(version) if colon else None


class Repository:
    """Versions count from 1, appear by one atomic rename and never change."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        """The models that have at least one version."""
        found = (path.name for path in self.root.glob("*/"))
        return sorted(name for name in found if re.fullmatch(NAME_PATTERN, name) and self.versions(name))

    def versions(self, name: str) -> list[int]:
        """Oldest first."""
        found = (self.root / check_name(name)).glob("*/")
        return sorted(int(path.name) for path in found if _VERSION.fullmatch(path.name))

    def pinned(self, name: str) -> int | None:
        path = self.root / check_name(name) / _PIN_FILE
        try:
            return int(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise BundleError(f"{path} holds no version number: run `truthserum pin` or `unpin`.") from error

    def resolve(self, name: str, version: int | None = None) -> int:
        """`version` if it exists; by default the pinned version, or else the newest."""
        if not (versions := self.versions(name)):
            known = ", ".join(self.names())
            mend = f"it holds {known}" if known else "train one with `truthserum train`"
            raise NotFoundError(f"There is no model {name!r} in {self.root}: {mend}.")
        chosen = version or self.pinned(name) or versions[-1]
        if chosen not in versions:
            raise NotFoundError(f"Model {name!r} has no version {chosen}: the newest is {versions[-1]}.")
        return chosen

    def folder(self, name: str, version: int) -> Path:
        return self.root / check_name(name) / str(version)

    def pin(self, name: str, version: int) -> None:
        staged = self._staging_path(name)
        _write_durably(staged, f"{self.resolve(name, version)}\n".encode())
        staged.replace(staged.with_name(_PIN_FILE))

    def unpin(self, name: str) -> None:
        (self.root / check_name(name) / _PIN_FILE).unlink(missing_ok=True)
        self.resolve(name)

    def publish(self, name: str, bundle: Bundle, report: str) -> int:
        """Add the next version of `name`, whole or not at all, and return its number."""
        staged = self._staging_path(name)
        staged.mkdir(parents=True)
        try:
            files = {**bundle.as_bytes(), REPORT_FILE: report.encode()}
            for file, content in files.items():
                _write_durably(staged / file, content)
            return self._rename_to_next_version(staged, name)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def _rename_to_next_version(self, staged: Path, name: str) -> int:
        while True:
            version = max(self.versions(name), default=0) + 1
            try:
                staged.rename(self.folder(name, version))
            except OSError as error:
                # Another training took that number first.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                return version

    def _staging_path(self, name: str) -> Path:
        return self.root / check_name(name) / f".staging-{uuid4().hex}"


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
