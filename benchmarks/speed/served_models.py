"""The models and rows of the serving benchmarks: half of Spambase to train on, and half to send."""

import argparse
import json
import pickle
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler

from benchmarks.cache import RESULTS
from benchmarks.data import TARGET, halves, load
from benchmarks.juries.data import load_jury
from benchmarks.ours import training_set
from truthserum.bundles.repository import Repository
from truthserum.encoding.schema import Schema
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.export.builder import OPSETS, GraphBuilder, floats, integers
from truthserum_training.options import Options
from truthserum_training.panel.members import Panel
from truthserum_training.panel.voters import Voter
from truthserum_training.pipeline.fitting import fit

NAME = "spambase"

_OTHER_ROWS = 2000


def add_spambase_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument(
        "--results",
        type=lambda path: Path(path).absolute(),
        default=RESULTS / "serving",
        metavar="DIR",
        help="where the models are kept and the audit store is written",
    )


class Spambase:
    """Whatever `results` lacks is trained on first use."""

    def __init__(self, data: Path, results: Path) -> None:
        self._split = halves(load(data, f"paper/{NAME}"))[0]
        self._results = results

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The held-out half, by column name."""
        return self._split.test.frame.drop(columns=TARGET).to_dict("records")

    def trained(self, panel: Panel) -> "Trained":
        trained = Trained(self._results / panel)
        if not Repository(trained.models).versions(NAME):
            print(f"Training the {panel} panel", file=sys.stderr)
            fitted = fit(training_set(self._split.train), Options(panel=panel))
            trained.models.mkdir(parents=True, exist_ok=True)
            if panel == "mts":
                scaler = _scaler(fitted.bundle.manifest.table_schema)
                trained.pipeline.write_bytes(pickle.dumps(_pipeline(scaler, fitted.voters)))
                trained.stock_graph.write_bytes(_stock_graph(scaler, fitted.voters))
            Repository(trained.models).publish(NAME, fitted.bundle)
        return trained


@dataclass(frozen=True)
class Trained:
    """A repository of one model and, for the `mts` panel, the same voters as the peers take them."""

    folder: Path

    @property
    def models(self) -> Path:
        return self.folder / "models"

    @property
    def pipeline(self) -> Path:
        return self.folder / "model.joblib"

    @property
    def stock_graph(self) -> Path:
        return self.folder / "stock.onnx"

    def load(self) -> Model:
        return Model.load(Repository(self.models).folder(NAME, 1))


def text_model(data: Path, results: Path) -> tuple[Trained, list[dict[str, Any]]]:
    """The default panel on the texts of AG News, and rows to send."""
    rows = pd.read_csv(data / "text" / "ag_news.train.csv.gz").sample(2 * _OTHER_ROWS, random_state=0)
    return _other_model(rows, results / "text", "default")


def jury_model(data: Path, results: Path) -> tuple[Trained, list[dict[str, Any]]]:
    """The 29 language models of MMLU-Pro, and rows of their votes to send."""
    votes, truth = load_jury(data, "mmlu_pro")
    rows = votes.assign(**{TARGET: truth}).sample(2 * _OTHER_ROWS, random_state=0)
    return _other_model(rows, results / "jury", "none", list(votes))


def _other_model(
    frame: pd.DataFrame, folder: Path, panel: Panel, votes: Sequence[str] = ()
) -> tuple[Trained, list[dict[str, Any]]]:
    trained, rows = Trained(folder), json.loads(frame.to_json(orient="records"))
    if not Repository(trained.models).versions(NAME):
        dataset = prepare(Table.from_rows(rows[:_OTHER_ROWS]), target=TARGET, votes=votes)
        trained.models.mkdir(parents=True, exist_ok=True)
        Repository(trained.models).publish(NAME, fit(dataset, Options(panel=panel)).bundle)
    return trained, [
        {name: cell for name, cell in row.items() if name != TARGET} for row in rows[_OTHER_ROWS:]
    ]


def _scaler(schema: Schema) -> StandardScaler:
    """The encoder, for a table of numbers with none missing."""
    scaler = StandardScaler().fit(np.zeros((1, len(schema.columns))))
    scaler.mean_, scaler.scale_ = np.array([(column.median, column.scale) for column in schema.columns]).T
    return scaler


def _pipeline(scaler: StandardScaler, voters: list[Voter]) -> Pipeline:
    """Fitting a VotingClassifier would fit its voters again, so it is given them ready."""
    majority = VotingClassifier([(voter.member.name, voter.estimator) for voter in voters])
    majority.estimators_ = [voter.estimator for voter in voters]
    majority.le_ = LabelEncoder().fit(range(voters[0].classes))
    majority.classes_ = majority.le_.classes_
    return make_pipeline(scaler, majority)


def _stock_graph(scaler: StandardScaler, voters: list[Voter]) -> bytes:
    """Each voter as skl2onnx exports it, all in one graph, which is faster than a graph for each.

    Its export of the whole VotingClassifier would invert the votes of the SVMs.
    """
    graph, width = GraphBuilder(), scaler.n_features_in_
    rows = graph.input("rows", np.float32, [None, width])
    features = graph.op("Div", graph.op("Sub", rows, floats(scaler.mean_)), floats(scaler.scale_))
    votes = []
    for voter in voters:
        options = {"zipmap": False} if hasattr(voter.estimator, "predict_proba") else None
        # skl2onnx reads attributes that scikit-learn has deprecated.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            model = to_onnx(
                voter.estimator, floats(np.zeros((1, width))), options=options, target_opset=OPSETS
            )
        votes.append(graph.op("Reshape", graph.include(model, features)[0], integers([-1, 1])))
    graph.output("votes", graph.op("Concat", *votes, axis=1), np.int64, [None, len(voters)])
    return graph.serialise()
