"""A loaded bundle: encoded rows in, decisions out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from truthserum.arrays import Floats, in_chunks, join_rows, take_rows
from truthserum.bundles.files import Bundle, read_bundle
from truthserum.bundles.manifest import Probe
from truthserum.decisions.batch import Beliefs, Decisions, Evidence, Neighbours, decide
from truthserum.decisions.record import Grounds, grounds_of
from truthserum.decisions.reply import Decision, named, spell_out
from truthserum.errors import BundleError, InputError
from truthserum.features.encoder import Encoder
from truthserum.features.rows import Encoded
from truthserum.inference.graphs import Graph, PanelInput, panel_input
from truthserum.inference.neighbours import nearest
from truthserum.rules import dmts, ucm
from truthserum.rules.majority import NOBODY, Tally, tally
from truthserum.rules.surprisingly_popular import expected_shares

CHUNK_ROWS = 256
"""Rows in one run of the graphs, whose working memory grows with it."""

SCORE_TOLERANCE = 1e-3
"""How far a score may move from one processor or batch to another and still be the same answer."""

_PANEL_OUTPUTS = ("votes", "probabilities", "beliefs", "neighbour_distances", "neighbour_labels")


class Model:
    """A bundle, ready to decide. It may be used from several threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.manifest
        self.hash = bundle.hash
        self.classes = manifest.table_schema.classes
        self.voters = [voter.name for voter in manifest.voters]
        self.encoder = Encoder(manifest.table_schema, bundle.files)
        self._columns = {
            column: Graph(bundle.files[file]) for column, file in manifest.graphs.columns.items()
        }
        self._panel = Graph(bundle.files[manifest.graphs.panel])
        self._switch = None if manifest.graphs.switch is None else Graph(bundle.files[manifest.graphs.switch])
        self._weights = None if manifest.verdict is None else manifest.verdict.as_arrays()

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
        chunks = [encoded] if len(encoded) <= CHUNK_ROWS else _chunks(encoded)
        return join_rows([self._decide(self._evidence(self._input(chunk))) for chunk in chunks])

    def decide_transductively(self, encoded: Encoded) -> Decisions:
        """UCM as published: these rows are the reference set, and each leaves itself out."""
        if len(encoded) < 2:
            raise InputError("Transductive prediction needs two rows or more: each is the others' reference.")
        inputs = [self._input(chunk) for chunk in _chunks(encoded)]
        evidence, features = (
            join_rows([self._evidence(chunk) for chunk in inputs]),
            join_rows(inputs).features,
        )
        wanted = min(self.manifest.neighbours, len(encoded) - 1)
        distances, positions = nearest(features, features, wanted, leave_out=True)
        neighbours = Neighbours.of(distances, ucm.pseudo_labels(evidence.count)[positions], len(self.classes))
        return self._decide(replace(evidence, neighbours=neighbours))

    def answer(
        self, encoded: Encoded, refs: Iterable[str | None] | None = None
    ) -> tuple[list[Decision], list[Grounds]]:
        """Each row's decision, and the grounds that explain it."""
        decisions = self.decide(encoded)
        return (
            spell_out(decisions, self.classes, refs=refs, warnings=encoded.warnings),
            grounds_of(decisions, self.classes, voters=repeat(self.voters), guards=self.manifest.guards),
        )

    def probe(self, rows: Sequence[Mapping[str, Any]]) -> list[Probe]:
        """These rows, with answers that draw on every graph."""
        decisions = self.decide(self.encoder.encode_rows(rows))
        evidence, verdict = decisions.evidence, decisions.verdict
        switch = evidence.switch_probability
        return [
            Probe(
                row=dict(row),
                votes=named(evidence.count.votes[position], self.classes),
                prior=evidence.beliefs.prior[position].tolist(),
                switch_probability=None if switch is None else float(switch[position]),
                probabilities=None if verdict is None else verdict.probabilities[position].tolist(),
            )
            for position, row in enumerate(rows)
        ]

    def _input(self, encoded: Encoded) -> PanelInput:
        return panel_input(encoded, self._columns, len(self.classes))

    def _evidence(self, inputs: PanelInput) -> Evidence:
        votes, probabilities, beliefs, distances, labels = self._panel.run(_PANEL_OUTPUTS, vars(inputs))
        count = tally(votes, probabilities)
        return Evidence(
            count=count,
            probabilities=probabilities,
            beliefs=Beliefs.of(votes, expected_shares(votes, beliefs)),
            switch_probability=self._switch_probability(inputs.features, count),
            neighbours=Neighbours.of(distances, labels, len(self.classes)),
        )

    def _switch_probability(self, features: Floats, count: Tally) -> Floats | None:
        if self._switch is None:
            return None
        # Most single rows are unanimous, and have nothing to switch to.
        if (count.runner_up == NOBODY).all():
            return np.zeros(len(features))
        (output,) = self._switch.run(["probability"], {"features": features, "backing": dmts.backing(count)})
        return dmts.switch_probability(count, output)

    def _decide(self, evidence: Evidence) -> Decisions:
        return decide(
            evidence, guards=self.manifest.guards, weights=self._weights, policy=self.manifest.policy
        )


def _chunks(encoded: Encoded) -> list[Encoded]:
    return [take_rows(encoded, chunk) for chunk in in_chunks(len(encoded), CHUNK_ROWS)]


def _same_answers(found: Probe, expected: Probe) -> bool:
    ours, theirs = (
        [*probe.prior, probe.switch_probability or 0, *(probe.probabilities or ())]
        for probe in (found, expected)
    )
    return (
        found.votes == expected.votes
        and len(ours) == len(theirs)
        and np.allclose(ours, theirs, rtol=0, atol=SCORE_TOLERANCE)
    )
