"""Prometheus metrics. With several workers they live in shared files, so any worker reports the sum."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from zcor.app.api.drift import DECILES, Tally, stability_index
from zcor.app.api.registry import Registry

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, models: Registry) -> None:
        own = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
            # Looking up labels costs more than counting, and they come from small fixed sets.
            return cache(Counter(name, meaning, labels, registry=own).labels)

        self._requests = counter("zcor_requests", "Requests answered", "route", "method", "status")
        self._patients = counter("zcor_patients", "Patients answered", "model", "status")
        self._scores = counter(
            "zcor_scores", "Scores, by decile of the calibration patients", "model", "decile"
        )
        self._codes = counter("zcor_codes", "Diagnosis codes read", "model", "usable")
        self._jobs = counter("zcor_jobs", "Jobs that ran to an end", "status")
        seconds = Histogram(
            "zcor_request_seconds", "Time to answer", ["route"], buckets=SECONDS, registry=own
        )
        self._seconds = cache(seconds.labels)
        self._counted = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else own  # type: ignore[no-untyped-call]
        self._models = models

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        self._requests(route, method, status).inc()
        self._seconds(route).observe(seconds)

    def count_tally(self, model: str, tally: Tally) -> None:
        for status, count in tally.statuses.items():
            self._patients(model, status).inc(count)
        for decile, count in enumerate(tally.deciles, 1):
            if count:
                self._scores(model, decile).inc(count)
        self._codes(model, "true").inc(tally.usable_codes)
        if tally.unusable_codes:
            self._codes(model, "false").inc(tally.unusable_codes)

    def count_job(self, status: str) -> None:
        self._jobs(status).inc()

    def collect(self) -> Iterator[Metric]:
        counted = list(self._counted.collect())
        yield from counted
        yield from _drift(counted)
        yield from self._model_gauges()

    def _model_gauges(self) -> Iterator[Metric]:
        active = _gauge("zcor_model_active", "The version that answers for its name", "model", "kind", "demo")
        refused = _gauge("zcor_model_refused", "A name whose promoted version could not be loaded", "name")
        trained = _gauge("zcor_training_unusable_code_share", "Unusable codes in the training data", "model")
        for loaded in self._models.active.values():
            reference, manifest = loaded.artifact.reference, loaded.artifact.manifest
            active.add_metric([reference, manifest.kind, str(manifest.demo).lower()], 1)
            if manifest.kind == "risk":
                trained.add_metric([reference], manifest.details["reference"]["unusable_share"])
        for name in list(self._models.refused):
            refused.add_metric([name], 1)
        yield from (active, refused, trained)


def _drift(counted: list[Metric]) -> Iterator[Metric]:
    deciles: defaultdict[str, list[float]] = defaultdict(lambda: [0] * DECILES)
    codes: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for sample in (sample for metric in counted for sample in metric.samples):
        if sample.name == "zcor_scores_total":
            deciles[sample.labels["model"]][int(sample.labels["decile"]) - 1] = sample.value
        elif sample.name == "zcor_codes_total":
            codes[sample.labels["model"]][sample.labels["usable"]] = sample.value
    drift = _gauge("zcor_score_drift", "Population stability index of the scores since the start", "model")
    for model, counts in deciles.items():
        drift.add_metric([model], stability_index(counts))
    unusable = _gauge("zcor_unusable_code_share", "Unusable codes since the start", "model")
    for model, read in codes.items():
        unusable.add_metric([model], read.get("false", 0) / max(1, sum(read.values())))
    yield from (drift, unusable)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, meaning, labels=labels)
