"""A loaded bundle: encoded rows in, decisions out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Flags, Floats, in_chunks, join_rows, rows_at_once, take_rows
from truthserum.bundles.files import Bundle, read_bundle
from truthserum.bundles.levels import looked_up_features
from truthserum.bundles.manifest import Probe
from truthserum.bundles.training_rows import TRAINING_ROWS_FILE, TrainingRows
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.decisions.record import Answers, RecordedEvidence, answers_of
from truthserum.decisions.reply import Decision, Reasons
from truthserum.encoding.baseline import baseline_rows
from truthserum.encoding.bounds import with_bounds
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.rows import Encoded
from truthserum.errors import BundleError, InputError
from truthserum.inference.graphs import Graph, PanelInput, panel_input
from truthserum.inference.neighbours import nearest
from truthserum.inference.own_voters import OwnVoters
from truthserum.inference.reasons import Explainer, Owners
from truthserum.rules import RULES, Rule, ucm
from truthserum.rules.cascade import lead
from truthserum.rules.definition import GraphOutputs, named
from truthserum.rules.majority import tally
from truthserum.rules.verdict import softmax

CHUNK_ROWS = 256
"""Rows in one run of the graphs, whose working memory grows with it."""

SCORE_TOLERANCE = 1e-3
"""How far a score may move from one processor or batch to another and still be the same answer."""


class Model:
    """A bundle, ready to decide. It may be used from several threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.manifest
        self.hash = bundle.hash
        self.classes = manifest.table_schema.classes
        self._chunk_rows = rows_at_once(CHUNK_ROWS, len(self.classes))
        self.voters = [voter.name for voter in manifest.voters]
        self._literal_encoder = Encoder(with_bounds(manifest.table_schema, manifest.profile), bundle.files)
        self.encoder = self._literal_encoder.with_levels(
            looked_up_features(bundle.files[manifest.graphs.panel])
        )
        self._columns = {
            column: Graph(bundle.files[file]) for column, file in manifest.graphs.columns.items()
        }
        self._own = OwnVoters(manifest.graphs.voters, manifest.table_schema, bundle.files)
        self._panel = Graph(bundle.files[manifest.graphs.panel])
        self._rules = {rule: Graph(bundle.files[file]) for rule, file in manifest.graphs.rules.items()}
        self._weights = None if manifest.verdict is None else manifest.verdict.as_arrays()
        self._costs = manifest.objective.cost_table(self.classes)
        outside = manifest.table_schema.outside_voters
        self.cascade = None if manifest.cascade is None else manifest.cascade.as_arrays(outside)
        rows = bundle.files.get(TRAINING_ROWS_FILE)
        self._training_rows = None if rows is None else TrainingRows.from_bytes(rows)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        """Read a bundle, and check its hashes and its probes."""
        bundle = read_bundle(folder)
        expected = bundle.manifest.probes
        try:
            model = cls(bundle)
            found = model.probe([probe.row for probe in expected])
        # A manifest that contradicts its graphs fails in many ways, and onnxruntime's errors share no base.
        except Exception as error:
            raise BundleError(f"{folder} cannot answer its probe rows: {error}") from error
        if not all(map(_same_answers, found, expected)):
            raise BundleError(f"{folder} answers its probe rows otherwise than when it was exported.")
        return model

    def decide(self, encoded: Encoded) -> Decisions:
        """No row's decision depends on the others."""
        chunks = _chunks(encoded, self._chunk_rows)
        decisions = join_rows([self._decide_inputs(self._input(chunk)) for chunk in chunks])
        return decisions.referring(encoded.unfamiliar)

    def lead(self, encoded: Encoded) -> Floats:
        """(rows,): the measure on which a cascade stops. The scales are left out, as they follow from it."""
        assert self._weights is not None
        weights, chunks = replace(self._weights, scales=None), _chunks(encoded, self._chunk_rows)
        scores = [self._evidence(self._input(chunk)).weighed(weights).sum(axis=1) for chunk in chunks]
        return lead(softmax(np.concatenate(scores)), self._costs)

    def decide_transductively(self, encoded: Encoded) -> Decisions:
        """UCM as published: these rows are the reference set, and each leaves itself out."""
        if len(encoded) < 2:
            raise InputError("Transductive prediction needs two rows or more: each is the others' reference.")
        inputs = [self._input(chunk) for chunk in _chunks(encoded, self._chunk_rows)]
        evidence, features = (
            join_rows([self._evidence(chunk) for chunk in inputs]),
            join_rows(inputs).features,
        )
        wanted = min(self.manifest.neighbours, len(encoded) - 1)
        distances, positions = nearest(features, features, wanted, leave_out=True)
        neighbours = ucm.Neighbours.of(
            distances, ucm.pseudo_labels(evidence.count)[positions], len(self.classes)
        )
        decisions = self._decide(replace(evidence, findings=evidence.findings | {"ucm": neighbours}))
        return decisions.referring(encoded.unfamiliar)

    def answers(self, encoded: Encoded, refs: Sequence[str | None] | None = None) -> Answers:
        """What a server replies and records."""
        return answers_of(self.decide(encoded), self.classes, self.voters, refs, encoded.warnings)

    def answer(self, encoded: Encoded) -> tuple[list[Decision], list[RecordedEvidence]]:
        """Each row's decision and evidence, as its record would give them."""
        return self.answers(encoded).read()

    def reasons(self, encoded: Encoded, cells: Iterable[Sequence[Any]]) -> Iterator[Reasons]:
        """Each row's reasons, worked out as they are asked for. Its `cells` are in the schema's order."""
        for position, own in enumerate(cells):
            yield self.explainer.reasons(self._input(take_rows(encoded, slice(position, position + 1))), own)

    def importance(self, encoded: Encoded, rows: int) -> dict[str, float]:
        """How far each column moves the verdict, on so many rows that are made up of these rows' cells."""
        return self.explainer.importance(self._input(encoded), rows)

    @cached_property
    def explainer(self) -> Explainer:
        if self._weights is None:
            raise InputError("Reasons explain the verdict, and this model has none: train it again.")
        schema = self.manifest.table_schema
        baseline = self.encoder.encode_rows(baseline_rows(schema, self.manifest.profile))
        return Explainer(schema, self._decide_inputs, self._input(baseline), self._owners(baseline))

    def trained_on(self, encoded: Encoded) -> Flags | None:
        """(rows,): which rows the model learned from. None for a bundle of format 1, which cannot tell."""
        return None if self._training_rows is None else self._training_rows.among(encoded)

    def probe(self, rows: Sequence[Mapping[str, Any]]) -> list[Probe]:
        """These rows, with answers that draw on every graph."""
        # A probe's numbers are blends, and one that lies beside a level must not be taken for it.
        decisions = self.decide(self._literal_encoder.encode_rows(rows))
        evidence, verdict = decisions.evidence, decisions.verdict
        of_rules = evidence.of_rules()
        return [
            Probe(
                row=dict(row),
                votes=named(evidence.count.votes[position], self.classes),
                evidence={rule: term[position].tolist() for rule, term in of_rules.items()},
                probabilities=None if verdict is None else verdict.probabilities[position].tolist(),
            )
            for position, row in enumerate(rows)
        ]

    def _input(self, encoded: Encoded) -> PanelInput:
        return panel_input(encoded, self._columns, len(self.classes))

    def _owners(self, sample: Encoded) -> Owners:
        schema = self.manifest.table_schema
        features = [feature.column for feature in self.encoder.features]
        for column, graph in self._columns.items():
            features += [column] * len(graph.run(["features"], {"cell": sample.cells[column][0]})[0])
        names = {
            # A panel with no features gets one that is always zero.
            "features": features or schema.names[:1],
            "outside_votes": schema.outside_voters,
            "vote_probability": schema.outside_voters,
            "vote_agreement": schema.outside_voters,
            "column_probabilities": list(self._columns),
            "numbers": schema.passed_as("number"),
            "words": schema.passed_as("word"),
        }
        positions = {name: position for position, name in enumerate(schema.names)}
        return {field: np.array([positions[name] for name in own], dtype=int) for field, own in names.items()}

    def _decide_inputs(self, inputs: PanelInput) -> Decisions:
        return self._decide(self._evidence(inputs))

    def _evidence(self, inputs: PanelInput) -> Evidence:
        names = self._panel.outputs
        outputs = dict(zip(names, self._panel.run(names, vars(self._own.added_to(inputs))), strict=True))
        count = tally(outputs["votes"], outputs["probabilities"])
        findings = {
            rule: RULES[rule].observe(
                count,
                GraphOutputs(outputs, partial(self._run_rule, rule, inputs.features), inputs.vote_agreement),
            )
            for rule in self.manifest.guards
        }
        return Evidence(count, outputs["probabilities"], findings, inputs.vote_probability)

    def _run_rule(self, rule: Rule, features: Floats, inputs: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        graph = self._rules[rule]
        return graph.run(graph.outputs, {"features": features, **inputs})[0]

    def _decide(self, evidence: Evidence) -> Decisions:
        manifest = self.manifest
        return decide(
            evidence,
            guards=manifest.guards,
            weights=self._weights,
            policy=manifest.policy,
            costs=self._costs,
            refer_below=None if manifest.referral is None else manifest.referral.smallest_confidence,
            refer_alone_below=0 if manifest.referral is None else 1 - manifest.referral.max_error,
        )


def _chunks(encoded: Encoded, rows: int) -> list[Encoded]:
    if len(encoded) <= rows:
        return [encoded]
    return [take_rows(encoded, chunk) for chunk in in_chunks(len(encoded), rows)]


def _same_answers(found: Probe, expected: Probe) -> bool:
    ours, theirs = (
        list(chain(*(probe.evidence.get(rule, ()) for rule in expected.evidence), probe.probabilities or ()))
        for probe in (found, expected)
    )
    return (
        found.votes == expected.votes
        and len(ours) == len(theirs)
        and np.allclose(ours, theirs, rtol=0, atol=SCORE_TOLERANCE)
    )
