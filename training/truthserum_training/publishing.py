"""Adding a fitted model to the repository, without breaking the callers of the version that is served."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from truthserum.bundles.files import Bundle, read_manifest
from truthserum.bundles.manifest import Manifest
from truthserum.bundles.repository import Repository
from truthserum.encoding.encoder import Encoder
from truthserum.errors import BundleError, InputError
from truthserum.parsing import listed
from truthserum.parsing.words import match_names
from truthserum_training.report import render

_MOST_LEVELS = 100


@dataclass(frozen=True)
class Published:
    version: int
    staged: bool
    notice: str | None  # why today's requests would fail on it


def publish(
    bundle: Bundle,
    repository: Repository,
    name: str,
    *,
    stage: bool,
    importance: Mapping[str, float] | None = None,
) -> Published:
    """With its report. A version that would refuse or misread the served one's requests is staged."""
    try:
        served = repository.served(name)
        refusal = served and _refusal(bundle, read_manifest(repository.folder(name, served)))
    except BundleError:  # nothing is served that could be broken
        refusal = None
    staged = stage or bool(refusal)
    report = partial(render, name, bundle.manifest, importance=importance)
    version = repository.publish(name, bundle, report, stage=staged)
    notice = (
        f"{name}:{version} is staged, since requests that {name}:{served} answers would fail on it: it "
        f"{refusal}. Update the callers, and then run `truthserum promote {name}:{version}`."
    )
    return Published(version, staged, notice if refusal else None)


def _refusal(bundle: Bundle, served: Manifest) -> str | None:
    """What the new bundle does to the requests that the served one takes, if it refuses or misreads them."""
    schema = served.table_schema
    example = schema.example_row()
    rows = [example, *(probe.row for probe in served.probes)]
    for column in schema.columns:
        if column.kind == "category":
            rows += [example | {column.name: level} for level in column.levels[:_MOST_LEVELS]]
    try:
        Encoder(bundle.manifest.table_schema, bundle.files).encode_rows(rows)
    except InputError as error:
        columns = list(dict.fromkeys(str(detail.column) for detail in error.details))
        if absent := [column for column in columns if column not in schema.names]:
            return f"needs {listed(absent, 5)}"
        return f"reads {listed(columns, 5)} as another kind"
    return _other_positions(schema.names, bundle.manifest.table_schema.names)


def _other_positions(old: list[str], new: list[str]) -> str | None:
    """A matrix of the Open Inference Protocol has no names: its columns are known by their order alone."""
    found = match_names(old, new)
    if [found.get(name) for name in old] == new:
        return None
    if dropped := [name for name in old if name not in found]:
        change = f"drops {listed(dropped, 5)}"
    elif added := [name for name in new if name not in found.values()]:
        change = f"adds {listed(added, 5)}"
    else:
        change = "has its columns in another order"
    return f"{change}, which breaks callers that send one matrix to /v2"
