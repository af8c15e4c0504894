"""Prometheus metrics. No label takes its value from a request, so callers cannot add series."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from truthserum.decisions.calls import Call
from truthserum.rules import OVERTURNERS, Overturner
from truthserum_service.audit.entries import Entry
from truthserum_service.audit.sources import Source
from truthserum_service.runtime.registry import Registry

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_ROWS = (1, 4, 16, 64, 256, 1024, 4096)


class Metrics:
    """With PROMETHEUS_MULTIPROC_DIR set, workers count in files there, and any one reports the sum."""

    def __init__(self, models: Registry) -> None:
        own = CollectorRegistry()
        requests = Histogram(
            "truthserum_request_duration_seconds",
            "Time from a request's headers to the end of its reply.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=own,
        )
        errors = Counter("truthserum_errors", "Requests refused or failed.", ["code"], registry=own)
        decisions = Counter("truthserum_decisions", "Decisions recorded.", ["model", "version"], registry=own)
        overturns = Counter(
            "truthserum_overturns",
            "Decisions on which the verdict or a rule overturned the majority.",
            ["model", "version", "by"],
            registry=own,
        )
        self.outcomes = Counter("truthserum_outcomes", "Outcomes recorded.", registry=own)
        self._commits = Histogram(
            "truthserum_commit_decisions", "Decisions in one commit.", buckets=_ROWS, registry=own
        )
        by_voter: dict[str, Any] = {"labelnames": ["model", "voter"], "registry": own}
        self._calls = Counter(
            "truthserum_voter_calls", "Calls to a jury's voter, with its tests.", **by_voter
        )
        self._dollars = Counter("truthserum_voter_cost_dollars", "What those calls cost.", **by_voter)
        self._call_seconds = Histogram(
            "truthserum_voter_duration_seconds", "Their time, with retries.", buckets=_SECONDS[4:], **by_voter
        )
        self._failures = Counter(
            "truthserum_voter_failures",
            "Times that a voter gave no vote.",
            ["model", "voter", "failure"],
            registry=own,
        )
        self._requests, self._errors = cache(requests.labels), errors.labels

        @cache
        def of_source(source: Source) -> tuple[Counter, dict[Overturner, Counter]]:
            labels = (source.model or "", source.version or "")
            return decisions.labels(*labels), {by: overturns.labels(*labels, by) for by in OVERTURNERS}

        self._of_source = of_source
        self._reported = own
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._reported = CollectorRegistry()
            MultiProcessCollector(self._reported)  # type: ignore[no-untyped-call]
        self._reported.register(_Models(models))

    def count_request(self, route: str, status: int, seconds: float, code: str | None) -> None:
        self._requests(route, status).observe(seconds)
        if code is not None:
            self._errors(code).inc()

    def count_commit(self, entries: Sequence[Entry]) -> None:
        self._commits.observe(sum(len(entry.rows) for entry in entries))
        for source, own in groupby(entries, lambda entry: entry.source):
            decisions, overturns = self._of_source(source)
            rows = 0
            for entry in own:
                rows += len(entry.rows)
                for decision in entry.decisions:
                    for by in decision.overturned_by:
                        overturns[by].inc()
            decisions.inc(rows)

    def count_call(self, model: str, call: Call) -> None:
        if call.failure is not None:
            self._failures.labels(model, call.voter, call.failure).inc()
        if call.failure != "skipped":
            self._calls.labels(model, call.voter).inc()
            self._dollars.labels(model, call.voter).inc(call.cost or 0)
            self._call_seconds.labels(model, call.voter).observe(call.seconds)

    def render(self) -> bytes:
        return generate_latest(self._reported)


class _Models(Collector):
    """Read when scraped: a gauge kept in a file would outlive its worker."""

    def __init__(self, models: Registry) -> None:
        self._models = models

    def collect(self) -> Iterator[Metric]:
        served, broken = self._models.served, self._models.broken
        versions = GaugeMetricFamily("truthserum_model_version", "The version served.", labels=["model"])
        faults = GaugeMetricFamily(
            "truthserum_bundle_broken", "1 while the version to serve cannot be loaded.", labels=["model"]
        )
        for name in sorted(served.keys() | broken.keys()):
            faults.add_metric([name], name in broken)
            if name in served:
                versions.add_metric([name], served[name].version)
        yield from (versions, faults)
