"""The model repository: a folder of `<name>/<version>/` bundles."""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from truthserum.bundles.files import REPORT_FILE, Bundle
from truthserum.errors import BundleError, InputError, NotFoundError
from truthserum.private_files import folder_mode, open_private

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_VERSION = re.compile(r"[1-9][0-9]{0,8}")
_PIN_FILE = "pinned"
_STAGED_FILE = "staged"
"""In the version's own folder, so that it appears with the version."""

_HISTORY_FILE = "history.jsonl"


@dataclass(frozen=True)
class Event:
    """Something that was done to a version, and the version that was served from then on."""

    time: str
    action: Literal["trained", "staged", "promoted", "pinned", "unpinned"]
    version: int | None
    served: int | None
    evidence: str | None = None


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
    """Versions count from 1, and appear by one atomic rename. Their bundles never change."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        """The models that have a version. One that this user may not enter is listed, to show as broken."""
        found = (path for path in self.root.glob("*/") if re.fullmatch(NAME_PATTERN, path.name))
        return sorted(path.name for path in found if self.versions(path.name) or not os.access(path, os.X_OK))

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

    def is_staged(self, name: str, version: int) -> bool:
        """False for a folder that this user may not enter, so that loading it names that cause."""
        return os.path.exists(self._stage_marker(name, version))  # noqa: PTH110

    def unstaged(self, name: str) -> list[int]:
        """The versions that may be served, oldest first."""
        return [version for version in self.versions(name) if not self.is_staged(name, version)]

    def served(self, name: str) -> int | None:
        """The pinned version, or else the newest that is not staged."""
        return self.pinned(name) or max(self.unstaged(name), default=None)

    def resolve(self, name: str, version: int | None = None) -> int:
        """`version` if it exists, and by default the one that is served."""
        if not (versions := self.versions(name)):
            known = ", ".join(self.names())
            fix = f"it holds {known}" if known else "train one with `truthserum train`"
            raise NotFoundError(f"There is no model {name!r} in {self.root}: {fix}.")
        if (chosen := version or self.served(name)) is None:
            raise NotFoundError(
                f"Every version of {name!r} is staged: ask for one by number, or run "
                f"`truthserum promote {name}:{versions[-1]}`."
            )
        if chosen not in versions:
            raise NotFoundError(f"Model {name!r} has no version {chosen}: the newest is {versions[-1]}.")
        return chosen

    def folder(self, name: str, version: int) -> Path:
        return self.root / check_name(name) / str(version)

    def pin(self, name: str, version: int) -> None:
        self._write_pin(name, self.resolve(name, version))
        self._note(name, "pinned", version)

    def unpin(self, name: str) -> None:
        pin = self.root / check_name(name) / _PIN_FILE
        if pin.exists():
            pin.unlink()
            self._note(name, "unpinned", None)
        self.resolve(name)

    def promote(self, name: str, version: int, evidence: str | None = None) -> None:
        """Serve this version. It is pinned if another was, or if a newer one would be served otherwise."""
        self._stage_marker(name, self.resolve(name, version)).unlink(missing_ok=True)
        if self.served(name) != version:
            self._write_pin(name, version)
        self._note(name, "promoted", version, evidence)

    def history(self, name: str) -> list[Event]:
        """Oldest first."""
        path = self.root / check_name(name) / _HISTORY_FILE
        return [Event(**json.loads(line)) for line in path.read_bytes().splitlines()] if path.exists() else []

    def publish(
        self, name: str, bundle: Bundle, report: Callable[[int], str] = lambda _: "", *, stage: bool = False
    ) -> int:
        """Add the next version of `name`, whole or not at all. `report` writes the report of a version."""
        draft = self._draft_path(name)
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.mkdir(folder_mode(draft.parent))
        try:
            for file, content in (bundle.as_bytes() | ({_STAGED_FILE: b""} if stage else {})).items():
                _write_durably(draft / file, content)
            version = self._rename_to_next_version(draft, name, report)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self._note(name, "staged" if stage else "trained", version)
        return version

    def _rename_to_next_version(self, draft: Path, name: str, report: Callable[[int], str]) -> int:
        while True:
            version = max(self.versions(name), default=0) + 1
            _write_durably(draft / REPORT_FILE, report(version).encode())
            try:
                draft.rename(self.folder(name, version))
            except OSError as error:
                # Another training took that number first.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                return version

    def _write_pin(self, name: str, version: int) -> None:
        draft = self._draft_path(name)
        _write_durably(draft, f"{version}\n".encode())
        # It holds only a number, and the server must read it whoever pinned.
        draft.chmod(0o644)
        draft.replace(draft.with_name(_PIN_FILE))

    def _note(self, name: str, action: Any, version: int | None, evidence: str | None = None) -> None:
        try:
            served = self.served(name)
        except BundleError:
            served = None
        event = Event(datetime.now(UTC).isoformat(timespec="seconds"), action, version, served, evidence)
        _write_durably(self.root / name / _HISTORY_FILE, f"{json.dumps(asdict(event))}\n".encode(), mode="ab")

    def _stage_marker(self, name: str, version: int) -> Path:
        return self.folder(name, version) / _STAGED_FILE

    def _draft_path(self, name: str) -> Path:
        return self.root / check_name(name) / f".draft-{uuid4().hex}"


def _write_durably(path: Path, content: bytes, mode: str = "wb") -> None:
    with open_private(path, mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
