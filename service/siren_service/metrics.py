"""Prometheus metrics. Under `siren serve` the workers' counts are added up through files."""

import os
import time
from collections.abc import Iterator
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from siren_service.store.runs import Outcome
from siren_service.store.sql import MICROSECONDS
from siren_service.store.status import Status

_registry = CollectorRegistry()
_latency = Histogram(
    "siren_request_seconds",
    "Time to answer",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=_registry,
)
ratings_stored = Counter("siren_ratings_stored", "Ratings acknowledged", registry=_registry)
_cache = Counter("siren_cache_lookups", "Lists looked up", ["result"], registry=_registry)
_hits, _misses = _cache.labels("hit"), _cache.labels("miss")
_lists = Counter("siren_lists", "Lists answered", ["source"], registry=_registry)
_personal, _trending = _lists.labels("model"), _lists.labels("trending")
_degraded = Counter("siren_degraded_lists", "Lists made without the database", registry=_registry)


@cache
def latency(method: str, route: str, status: int) -> Histogram:
    return _latency.labels(method, route, status)


def count_cache(*, hits: int, misses: int) -> None:
    _hits.inc(hits)
    _misses.inc(misses)


def count_list(is_trending: bool, is_degraded: bool) -> None:
    (_trending if is_trending else _personal).inc()
    if is_degraded:
        _degraded.inc()


class _Gauges(Collector):
    """Read from the database at each scrape, so every worker gives the same."""

    def __init__(self, status: Status | None, served: str | None) -> None:
        self._status, self._served = status, served

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("siren_database_up", "1 if the database answers", bool(status))
        if status is None:
            return
        active = status.active
        for name, meaning, value in (
            ("ratings_since_model", "Changes that the model has not seen", status.new_ratings),
            ("retrain_setbacks", "Refused or failed runs in a row", status.setbacks),
            ("model_held", "1 while a rollback holds", status.held),
            (
                "model_loaded",
                "1 if the active one serves",
                active and active.version == self._served,
            ),
        ):
            yield GaugeMetricFamily(f"siren_{name}", meaning, float(value or 0))
        if active:
            age = time.time() - active.started_at / MICROSECONDS
            yield GaugeMetricFamily("siren_model_age_seconds", "Since it read the ratings", age)
        last = GaugeMetricFamily("siren_last_retrain", "1 for its outcome", labels=["outcome"])
        for outcome in get_args(Outcome)[1:]:
            last.add_metric([outcome], bool(status.last and status.last.outcome == outcome))
        yield last


def render(status: Status | None, served: str | None) -> bytes:
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    counts = MultiProcessCollector(None) if shared else _registry  # type: ignore[no-untyped-call]
    return generate_latest(counts) + generate_latest(_Gauges(status, served))
