"""Prometheus metrics. No label takes its value from a request, so callers cannot add series."""

import collections
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby, product
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from truthserum.decisions.calls import Call
from truthserum.encoding.rows import WARNING_CODES
from truthserum.rules import OVERTURNERS
from truthserum_service.audit.entries import Entry, Packed
from truthserum_service.audit.sources import Source
from truthserum_service.errors import (
    DeadlineError,
    InternalError,
    JuryError,
    OverloadError,
    StoreError,
    UnavailableError,
)
from truthserum_service.runtime.drift import monitored
from truthserum_service.runtime.registry import Registry

NAMED_COLUMNS = 100
"""A model's further columns share the series whose `column` is empty."""

_SERVER_ERRORS = (UnavailableError, StoreError, OverloadError, JuryError, DeadlineError, InternalError)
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
        for error in _SERVER_ERRORS:
            errors.labels(error.code)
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
        self._series = cache(partial(_Series, _ModelCounters(own)))
        self._reported = own
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._reported = CollectorRegistry()
            MultiProcessCollector(self._reported)  # type: ignore[no-untyped-call]
        self._reported.register(_Models(models))

    def start_at_zero(self, source: Source) -> None:
        """Prometheus sees no increase in a series that is born above zero."""
        self._series(source)

    def count_request(self, route: str, status: int, seconds: float, code: str | None) -> None:
        self._requests(route, status).observe(seconds)
        if code is not None:
            self._errors(code).inc()

    def count_commit(self, entries: Sequence[Entry]) -> None:
        self._commits.observe(sum(len(entry.rows) for entry in entries))
        for source, own in groupby(entries, lambda entry: entry.source):
            self._series(source).count([one for entry in own for one in entry.decisions])

    def count_drift(self, source: Source, shifted: Iterable[str]) -> None:
        self._series(source).count_drift(shifted)

    def count_call(self, model: str, call: Call) -> None:
        if call.failure is not None:
            self._failures.labels(model, call.voter, call.failure).inc()
        if call.failure != "skipped":
            self._calls.labels(model, call.voter).inc()
            self._dollars.labels(model, call.voter).inc(call.cost or 0)
            self._call_seconds.labels(model, call.voter).observe(call.seconds)

    def render(self) -> bytes:
        return generate_latest(self._reported)


class _ModelCounters:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"truthserum_{name}", meaning, ["model", *labels], registry=registry)

        self.decisions = counter("decisions", "Decisions recorded.", "version")
        self.overturns = counter(
            "overturns", "Decisions on which the verdict or a rule overturned the majority.", "version", "by"
        )
        self.labels = counter("labels", "Decisions that gave this label.", "label")
        self.referrals = counter("referrals", "Decisions that were referred to a person.")
        self.warnings = counter("row_warnings", "Cells that were imputed or suspect.", "column", "code")
        self.checks = counter("drift_checks", "Samples of rows that were compared with training's.")
        self.shifts = counter("drift_shifts", "Those samples in which this column had shifted.", "column")


class _Series:
    """One source's series, each looked up once. Of trials and of `aggregate`, only the decisions count."""

    def __init__(self, counters: _ModelCounters, source: Source) -> None:
        model, version = source.model or "", source.version or ""
        self._decisions = counters.decisions.labels(model, version)
        self._overturns = {by: counters.overturns.labels(model, version, by) for by in OVERTURNERS}
        self._in_full = source.kind == "predict"
        if not self._in_full:
            return
        schema = source.trained.table_schema
        shown = {name: name if at < NAMED_COLUMNS else "" for at, name in enumerate(schema.names)}
        self._labels = {label: counters.labels.labels(model, label) for label in schema.classes}
        self._referrals, self._checks = counters.referrals.labels(model), counters.checks.labels(model)
        self._warnings = cache(lambda name, code: counters.warnings.labels(model, shown.get(name, ""), code))
        for name, code in product(shown, WARNING_CODES):
            self._warnings(name, code)
        self._shifts = {
            spread.name: counters.shifts.labels(model, shown[spread.name])
            for spread in monitored(source.trained.profile)
        }

    def count(self, decisions: Sequence[Packed]) -> None:
        self._decisions.inc(len(decisions))
        found = [self._overturns[by] for one in decisions for by in one.overturned_by]
        if self._in_full:
            found += [self._labels[one.label] for one in decisions]
            found += [self._referrals for one in decisions if one.referred]
            found += [self._warnings(own.column, own.code) for one in decisions for own in one.warnings]
        # An increment takes a lock and may write to a file, so each series gets one for the whole batch.
        for series, count in collections.Counter(found).items():
            series.inc(count)

    def count_drift(self, shifted: Iterable[str]) -> None:
        for series in {self._checks, *(self._shifts[name] for name in shifted)}:
            series.inc()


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
