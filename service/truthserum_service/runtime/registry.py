"""The models being served: load, check, then swap."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from truthserum.api.messages import BrokenBundle
from truthserum.asking.cascade import JuryMismatchError, check_jury
from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.repository import Repository
from truthserum.decisions.record import Answers
from truthserum.errors import BundleError, InputError, NotFoundError, TruthSerumError
from truthserum.inference.model import Model
from truthserum_service.audit.packing import Packer
from truthserum_service.audit.sources import Source, Training
from truthserum_service.errors import UnavailableError
from truthserum_service.logs import log
from truthserum_service.runtime.drift import DriftMonitor

SPARE_VERSIONS = 4
"""How many versions, besides those served, stay loaded for requests that name them."""

_Fingerprint = frozenset[tuple[str, int, int]]


class Loaded:
    """A checked version of a model. A `discreet` one quotes no value of its training table in a warning.

    A `trial` is a staged version that is not served.
    """

    def __init__(
        self, name: str, version: int, model: Model, *, discreet: bool = False, trial: bool = False
    ) -> None:
        self.name, self.version, self.model = name, version, model
        self._discreet = discreet
        training = Training.of(model.manifest).model_dump_json()
        self.source = Source("trial" if trial else "predict", name, version, model.hash, training)
        self.slow = bool(model.manifest.graphs.columns)
        self.drift = DriftMonitor(model.manifest.profile, model.encoder)
        example = model.answers(model.encoder.encode_rows([model.manifest.probes[0].row]))
        self.packer = Packer.for_records_like(dict.fromkeys(model.manifest.table_schema.names, 0.0), example)

    def answer(self, rows: Sequence[Mapping[str, Any]], refs: Sequence[str | None]) -> Answers:
        encoded = self.model.encoder.encode_rows(rows)
        self.drift.add(encoded)
        if self._discreet and any(encoded.warnings):
            warnings = [tuple(one.without_training_values() for one in own) for own in encoded.warnings]
            encoded = replace(encoded, warnings=warnings)
        return self.model.answers(encoded, refs)


@dataclass(frozen=True)
class _Load:
    """A bundle is read again only when its files change, as they do while one is being copied in."""

    fingerprint: _Fingerprint
    trial: bool
    loaded: Loaded | None = None
    fault: str | None = None


class Registry:
    """`served` and `broken` are replaced whole and never changed, so reading them needs no lock."""

    def __init__(
        self,
        repository: Repository,
        default: str | None = None,
        *,
        discreet: bool = False,
        juries: Mapping[str, JuryFile] | None = None,
    ) -> None:
        self._discreet, self._juries = discreet, juries or {}
        self.repository = repository
        self.served: dict[str, Loaded] = {}
        self.broken: dict[str, BrokenBundle] = {}
        self._default = default
        self._unserved: frozenset[str] = frozenset()
        self._attempts: dict[tuple[str, int], _Load] = {}  # oldest first
        self._loading = threading.RLock()

    def current(self, name: str | None) -> Loaded:
        """The served version of `name`, or with no name that of the default or only model."""
        served, broken = self.served, self.broken
        if (name := name or self._default) is None:
            if len(served) == 1:
                return next(iter(served.values()))
            if served:
                raise InputError(f"Several models are served: set `model` to one of {', '.join(served)}.")
            name = next(iter(broken), "")
        if name in served:
            return served[name]
        if name in broken:
            raise BundleError(broken[name].error)
        if name in self._unserved:
            raise NotFoundError(
                f"Every version of {name!r} is staged: ask for one by `version`, or promote it."
            )
        if not name or name == self._default:
            raise UnavailableError(
                f"No model {f'{name!r} ' if name else ''}is loaded: run `truthserum train`."
            )
        raise NotFoundError(f"There is no model {name!r}: this server has {', '.join(served) or 'none'}.")

    def at_hand(self, name: str | None, version: int | None) -> Loaded | None:
        """What `load` would give, if that takes no waiting."""
        if version is None:
            return self.current(name)
        name = self._name_of(name)
        if (current := self.served.get(name)) is not None and current.version == version:
            return current
        attempt = self._attempts.get((name, version))
        return attempt.loaded if attempt else None

    def load(self, name: str | None, version: int | None) -> Loaded:
        """Any version, staged ones too. This may read a bundle, so keep it off the event loop."""
        if (loaded := self.at_hand(name, version)) is not None:
            return loaded
        name = self._name_of(name)
        if version is None or version not in self.repository.versions(name):
            raise NotFoundError(f"Model {name!r} has no version {version}.")
        with self._loading:
            try:
                return self._load(name, version, trial=self.repository.is_staged(name, version))
            finally:
                self._forget_spares()

    def refresh(self) -> None:
        """Follow the repository. Whatever goes wrong, the version that is served goes on."""
        with self._loading:
            # A repository that has nothing in it is more likely unmounted than meant to be empty.
            if not (names := self.repository.names()):
                return
            served, broken = {}, {}
            for name in names:
                loaded, fault = self._choose(name)
                if loaded is not None:
                    served[name] = loaded
                    if loaded is not self.served.get(name):
                        log.info("model_served", model=name, version=loaded.version, hash=loaded.model.hash)
                if fault is not None:
                    broken[name] = fault
                    if fault != self.broken.get(name):
                        log.error("bundle_broken", model=name, version=fault.version, cause=fault.error)
            for name in self.served.keys() - served.keys():
                log.info("model_removed", model=name)
            self.served, self.broken = served, broken
            self._unserved = frozenset(names) - served.keys() - broken.keys()
            self._forget_spares()

    def _name_of(self, name: str | None) -> str:
        """A model whose versions are all staged is not served, but may be asked for one of them."""
        return name if name is not None and name in self._unserved else self.current(name).name

    def _choose(self, name: str) -> tuple[Loaded | None, BrokenBundle | None]:
        """The pinned version, or else the newest sound one, so that a restart changes nothing."""
        fault = None
        try:
            pinned = self.repository.pinned(name)
        except (TruthSerumError, OSError) as error:
            return self.served.get(name), BrokenBundle(name, None, self._without_root(error))
        for version in reversed(self.repository.unstaged(name)) if pinned is None else [pinned]:
            try:
                return self._load(name, version), fault
            except BundleError as error:
                fault = fault or BrokenBundle(name, version, error.message)
            if name in self.served and self.served[name].version == version:
                break
        return self.served.get(name), fault

    def _load(self, name: str, version: int, *, trial: bool = False) -> Loaded:
        folder = self.repository.folder(name, version)
        fingerprint, attempt = _fingerprint(folder), self._attempts.get((name, version))
        if attempt is None or (attempt.fingerprint, attempt.trial) != (fingerprint, trial):
            try:
                loaded = Loaded(name, version, Model.load(folder), discreet=self._discreet, trial=trial)
                if name in self._juries:
                    check_jury(self._juries[name], loaded.model, f"{name}:{version}")
                attempt = _Load(fingerprint, trial, loaded=loaded)
            except (BundleError, JuryMismatchError) as error:
                attempt = _Load(fingerprint, trial, fault=self._without_root(error))
            self._attempts[name, version] = attempt
        if attempt.loaded is None:
            raise BundleError(attempt.fault or "")
        return attempt.loaded

    def _forget_spares(self) -> None:
        spares = [
            key
            for key, attempt in self._attempts.items()
            if attempt.loaded is not None and attempt.loaded is not self.served.get(key[0])
        ]
        for position, key in enumerate(reversed(spares)):
            if position >= SPARE_VERSIONS or not self.repository.folder(*key).exists():
                del self._attempts[key]

    def _without_root(self, error: Exception) -> str:
        """Callers are told what is broken, but not where this machine keeps it."""
        return str(error).replace(f"{self.repository.root}/", "")


def _fingerprint(folder: Path) -> _Fingerprint:
    try:
        return frozenset(
            (path.name, (stat := path.stat()).st_size, stat.st_ctime_ns) for path in folder.iterdir()
        )
    except OSError:
        return frozenset()
