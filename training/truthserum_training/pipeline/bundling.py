"""Putting what was fitted into a bundle."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from truthserum.arrays import Floats
from truthserum.bundles.cascade import StoredCascade
from truthserum.bundles.files import Bundle, hash_of
from truthserum.bundles.manifest import Graphs, Manifest, Probe, PseudoLabelTrial, VoterEntry
from truthserum.bundles.training_rows import TRAINING_ROWS_FILE, TrainingRows
from truthserum.bundles.weights import VerdictWeights
from truthserum.encoding.profile import profile_of
from truthserum.inference.graphs import PanelInput
from truthserum.inference.model import Model
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.dataset.splitting import distinctive
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.panel import write_panel
from truthserum_training.export.parity import check_parity
from truthserum_training.options import Options
from truthserum_training.own_voters.voter import files_of
from truthserum_training.panel.out_of_fold import FittedPanel
from truthserum_training.pipeline.assessing import Assessment
from truthserum_training.rules.nesting import FittedRules, HeldOut

_LIBRARIES = ("truthserum", "numpy", "scikit-learn", "onnx", "onnxruntime")
_PROBES = 4
_CLEAR_VOTE = 0.01


@dataclass(frozen=True)
class Fitted:
    """Everything that training produced, before export."""

    inputs: PanelInput  # of the rows that it was fitted on
    networks: dict[str, ColumnNetwork]
    panel: FittedPanel
    rules: FittedRules
    held_out: HeldOut | None
    posterior: Floats  # (rows, classes): how the panel's votes split on rows that it had not seen
    notices: Sequence[str] = ()
    trial: PseudoLabelTrial | None = None
    cascade: StoredCascade | None = None


def bundle_of(fitted: Fitted, assessment: Assessment, dataset: Dataset, options: Options) -> Bundle:
    """Export the graphs, check each voter's parity, and describe it all in a manifest."""
    check_parity(fitted.panel.voters, fitted.panel.level_effects.added_to(fitted.inputs.features))
    rules, schema = fitted.rules, dataset.schema
    graphs, files = _graphs(fitted, options, schema.classes)
    files[TRAINING_ROWS_FILE] = TrainingRows.of(dataset.encoded, distinctive(dataset.encoded)).to_bytes()
    manifest = Manifest(
        created=datetime.now(UTC).replace(microsecond=0),
        table_schema=schema,
        panel=options.panel if isinstance(options.panel, str) else "custom",
        voters=voter_entries(fitted, dataset, options),
        policy=options.policy or "verdict",
        objective=options.objective,
        referral=assessment.referral,
        as_published=options.as_published,
        guards=rules.guards,
        verdict=VerdictWeights.of(rules.weights),
        figures=assessment.figures,
        jury=assessment.jury,
        cascade=fitted.cascade,
        pseudo_labels=fitted.trial,
        profile=profile_of(
            schema, dataset.encoded if len(dataset.encoded) else dataset.unlabeled, fitted.posterior
        ),
        notices=[*dataset.notices, *fitted.notices, *assessment.notices],
        duplicate_share=dataset.duplicate_share,
        seed=options.seed,
        settings=options.settings,
        libraries={library: version(library) for library in _LIBRARIES},
        data_hash=dataset.data_hash,
        graphs=graphs,
        file_hashes={name: hash_of(content) for name, content in files.items()},
        probes=[],
        **ChainMap(*(rule.manifest_fields() for rule in rules.rules.values())),
    )
    probes = _probes(Model(Bundle.of(manifest, files)), dataset)
    return Bundle.of(manifest.model_copy(update={"probes": probes}), files)


def _graphs(fitted: Fitted, options: Options, classes: Sequence[str]) -> tuple[Graphs, dict[str, bytes]]:
    # Files are numbered, since a column's name may be anything.
    columns = {column: f"column-{number}.onnx" for number, column in enumerate(fitted.networks, 1)}
    files = {columns[column]: network.graph for column, network in fitted.networks.items()}
    for network in fitted.networks.values():
        files |= network.files
    panel, of_rules = GraphBuilder(), {}
    features = write_panel(panel, fitted.panel, fitted.inputs)
    for name, rule in fitted.rules.rules.items():
        if (own := rule.export(panel, features)) is not None:
            of_rules[name] = f"{name}.onnx"
            files[of_rules[name]] = own
    voters, of_voters = files_of(options.own_voters, classes)
    graphs = Graphs(columns=columns, voters=voters, panel="panel.onnx", rules=of_rules)
    return graphs, {**files, **of_voters, graphs.panel: panel.serialise()}


def voter_entries(fitted: Fitted, dataset: Dataset, options: Options) -> list[VoterEntry]:
    """A voter that stands for a column has the column's name, and a fitted one gives way to it."""
    rows, outside = len(dataset.labels), dataset.schema.outside_voters
    taken, entries = {*fitted.networks, *outside, *(voter.name for voter in options.own_voters)}, []
    for voter in fitted.panel.voters:
        name = voter.member.name
        while name in taken:
            name += "_fitted"
        taken.add(name)
        entries.append(VoterEntry(name=name, kind="fitted", rows=voter.rows, sampled=voter.rows < rows))
    entries += [
        VoterEntry(name=column, kind="column", rows=rows - network.unseen_rows)
        for column, network in fitted.networks.items()
    ]
    entries += [
        VoterEntry(name=voter.name, kind="own", rows=rows if voter.refit else 0)
        for voter in options.own_voters
    ]
    return entries + [VoterEntry(name=column, kind="outside", rows=0) for column in outside]


def _probes(model: Model, dataset: Dataset) -> list[Probe]:
    """Rows on which no vote could tip with rounding, and of those the most contested."""
    evidence = model.decide(model.encoder.encode_rows(dataset.probe_rows)).evidence
    ranked = np.sort(evidence.probabilities, axis=2)
    shaky = (ranked[:, :, -1] - ranked[:, :, -2] < _CLEAR_VOTE).sum(axis=1)
    best = np.lexsort((evidence.probabilities.mean(axis=1).max(axis=1), shaky))[:_PROBES]
    return model.probe([dataset.probe_rows[row] for row in best])
