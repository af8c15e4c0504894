"""`truthserum.load`: a stored model in the caller's own process, with no server and no scikit-learn."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from truthserum.bundles.repository import Repository, parse_reference
from truthserum.decisions.explanation import Explanation
from truthserum.decisions.reply import Decision
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.inference.tables import explained, score
from truthserum.tables import Table
from truthserum.tables.frames import frame_like, is_frame, table_of

_log = logging.getLogger("truthserum")


class LoadedModel:
    """One version of a model. It answers as the server does, but records nothing.

    Rows are a data frame, or a list of dicts. It may be used from several threads at once.
    """

    def __init__(self, model: Model, name: str, version: int) -> None:
        self._model = model
        self.name = name
        self.version = version
        self.classes = list(model.classes)
        self.columns = model.manifest.table_schema.names

    def __repr__(self) -> str:
        return f"<truthserum model {self.name}:{self.version}>"

    def predict(self, rows: Any, *, reasons: int = 0) -> Any:
        """The columns of `truthserum predict`: a frame for a frame, and a list of dicts for a list."""
        scored = score(self._model, self._table(rows, reasons), reasons=reasons)
        for line in scored.warnings.lines():
            _log.warning("%s", line)
        if is_frame(rows):
            return frame_like(rows, scored.columns)
        by_row = zip(*scored.columns.values(), strict=True)
        return [dict(zip(scored.columns, values, strict=True)) for values in by_row]

    def explain(self, rows: Any, *, reasons: int = 0) -> list[tuple[Decision, Explanation]]:
        """Each row's decision, with its strongest `reasons`, and how the voters and rules led to it."""
        return explained(self._model, self._table(rows, reasons), reasons=reasons)

    def _table(self, rows: Any, reasons: int) -> Table:
        if reasons < 0:
            raise InputError(f"reasons is how many to give, so it cannot be {reasons}.")
        is_list = isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows)
        if not (is_list or is_frame(rows)):
            raise InputError("Pass a data frame, or a list of rows that each map column names to values.")
        if not len(rows):
            raise InputError("There are no rows to decide.")
        return Table.from_rows(rows) if is_list else table_of(rows)


def load(model: str, models: str | PathLike[str] = "models") -> LoadedModel:
    """Load and check NAME:VERSION from a model repository. NAME alone is the version that is served."""
    repository = Repository(Path(models))
    name, asked = parse_reference(model)
    version = repository.resolve(name, asked)
    return LoadedModel(Model.load(repository.folder(name, version)), name, version)
