"""Putting what was fitted into a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.bundles.files import Bundle, hash_of
from truthserum.bundles.manifest import (
    Graphs,
    Manifest,
    Probe,
    PseudoLabelTrial,
    Referral,
    VerdictWeights,
    VoterEntry,
)
from truthserum.bundles.training_rows import TRAINING_ROWS_FILE, TrainingRows
from truthserum.encoding.profile import profile_of
from truthserum.inference.graphs import PanelInput
from truthserum.inference.model import Model
from truthserum.measures.figures import Figures
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.dataset.splitting import distinctive
from truthserum_training.evaluation import measure
from truthserum_training.evaluation.jury import jury_figures
from truthserum_training.export.builder import GraphBuilder
from truthserum_training.export.panel import write_panel
from truthserum_training.export.parity import check_parity
from truthserum_training.options import Options
from truthserum_training.own_voters.notices import seen_rows_notices
from truthserum_training.own_voters.voter import files_of
from truthserum_training.panel.out_of_fold import FittedPanel
from truthserum_training.rules.nesting import FittedRules, HeldOut
from truthserum_training.rules.referral import fit_referral
from truthserum_training.rules.ucm import ReferenceSet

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


def bundle_of(fitted: Fitted, dataset: Dataset, options: Options, votes: Integers) -> Bundle:
    """Export the graphs, check each voter's parity, and describe it all in a manifest.

    `votes` are those of the voters that the user brought, on the labelled rows and then the others.
    """
    check_parity(fitted.panel.voters, fitted.panel.level_effects.added_to(fitted.inputs.features))
    voters, rules, schema = _voter_entries(fitted, dataset, options), fitted.rules, dataset.schema
    graphs, files = _graphs(fitted, options, schema.classes)
    files[TRAINING_ROWS_FILE] = TrainingRows.of(dataset.encoded, distinctive(dataset.encoded)).to_bytes()
    reference, held_out = rules.rules["ucm"], fitted.held_out
    referral = _referral(held_out, options.max_error)
    assert isinstance(reference, ReferenceSet)
    names = [voter.name for voter in voters]
    manifest = Manifest(
        created=datetime.now(UTC).replace(microsecond=0),
        table_schema=schema,
        panel=options.panel if isinstance(options.panel, str) else "custom",
        voters=voters,
        policy=options.policy or "verdict",
        objective=options.objective,
        referral=referral,
        as_published=options.as_published,
        neighbours=reference.neighbour_count,
        reference_rows=reference.rows,
        guards=rules.guards,
        verdict=VerdictWeights.of(rules.weights),
        figures=held_out and _figures(held_out, referral, voters, dataset, options),
        jury=jury_figures(votes, names, dataset, held_out, options.objective),
        pseudo_labels=fitted.trial,
        profile=profile_of(
            schema, dataset.encoded if len(dataset.encoded) else dataset.unlabeled, fitted.posterior
        ),
        notices=[*dataset.notices, *fitted.notices, *_own_notices(options, names, held_out)],
        duplicate_share=dataset.duplicate_share,
        seed=options.seed,
        libraries={library: version(library) for library in _LIBRARIES},
        data_hash=dataset.data_hash,
        graphs=graphs,
        file_hashes={name: hash_of(content) for name, content in files.items()},
        probes=[],
    )
    probes = _probes(Model(Bundle.of(manifest, files)), dataset)
    return Bundle.of(manifest.model_copy(update={"probes": probes}), files)


def _own_notices(options: Options, voters: Sequence[str], held_out: HeldOut | None) -> list[str]:
    if held_out is None:
        return []
    ready_made = [voter.name for voter in options.own_voters if voter.refit is None]
    return seen_rows_notices(ready_made, voters, held_out.decisions.evidence.count.votes, held_out.labels)


def _referral(held_out: HeldOut | None, max_error: float | None) -> Referral | None:
    if max_error is None:
        return None
    assert held_out is not None
    decisions = held_out.decisions
    assert decisions.confidence is not None
    return fit_referral(decisions.confidence, decisions.label != held_out.labels, held_out.groups, max_error)


def _figures(
    held_out: HeldOut,
    referral: Referral | None,
    voters: Sequence[VoterEntry],
    dataset: Dataset,
    options: Options,
) -> Figures:
    figures = measure(
        replace(held_out.decisions, refer_below=None if referral is None else referral.smallest_confidence),
        held_out.labels,
        classes=dataset.schema.classes,
        voters=[voter.name for voter in voters],
        objective=options.objective,
        groups=held_out.groups,
    )
    # These rows chose the limit, so their error under it would flatter.
    referred = figures.referral and figures.referral.model_copy(update={"error": None})
    return figures.model_copy(update={"in_time": dataset.times is not None, "referral": referred})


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


def _voter_entries(fitted: Fitted, dataset: Dataset, options: Options) -> list[VoterEntry]:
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
