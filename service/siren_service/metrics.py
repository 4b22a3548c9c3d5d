"""Prometheus metrics. Several workers add their counts up through a file each.

The library's own way maps those files into memory, which kills the process when their disk is full.
"""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import orjson
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from siren_service.store.runs import Outcome
from siren_service.store.sql import MICROSECONDS
from siren_service.store.status import Status

FOLDER_VARIABLE = "SIREN_METRICS_FOLDER"  # `siren serve` sets it for its workers

registry = CollectorRegistry()
_latency = Histogram(
    "siren_request_seconds",
    "Time to answer",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=registry,
)
ratings_stored = Counter("siren_ratings_stored", "Ratings acknowledged", registry=registry)
events_stored = Counter("siren_events_stored", "Events acknowledged", registry=registry)
_cache = Counter("siren_cache_lookups", "Lists looked up", ["result"], registry=registry)
_hits, _misses = _cache.labels("hit"), _cache.labels("miss")
_lists = Counter("siren_lists", "Lists answered", ["source"], registry=registry)
_personal, _trending = _lists.labels("model"), _lists.labels("trending")
_degraded = Counter("siren_degraded_lists", "Lists made without the database", registry=registry)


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

    def __init__(self, is_up: bool, status: Status | None, served: str | None) -> None:
        self._is_up, self._status, self._served = is_up, status, served

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily(
            "siren_database_up", "1 if it answers and takes writes", self._is_up
        )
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


type Sample = tuple[str, str, dict[str, str], float]  # the family, the name, labels and the value


class _Totals(Collector):
    """The counters and histograms of all workers, those that have ended too."""

    def collect(self) -> Iterator[Metric]:
        # Shared first, so that the next scrape finds no less of this worker, whoever answers it.
        samples = _share()
        if folder := os.environ.get(FOLDER_VARIABLE):
            for file in set(Path(folder).glob("*.json")) - {_own_file(folder)}:
                with suppress(OSError):
                    samples += orjson.loads(file.read_bytes())
        totals: defaultdict[tuple[str, str, tuple[tuple[str, str], ...]], float]
        totals = defaultdict(float)
        for family, name, labels, value in samples:
            totals[family, name, tuple(labels.items())] += value
        families = {
            each.name: Metric(each.name, each.documentation, each.type)
            for each in registry.collect()
        }
        for (family, name, pairs), value in totals.items():
            families[family].add_sample(name, dict(pairs), value)
        yield from families.values()


async def share() -> None:
    """Let the other workers see this one's counts."""
    if FOLDER_VARIABLE in os.environ:
        _share()


def _share() -> list[Sample]:
    samples = [
        (family.name, each.name, each.labels, each.value)
        for family in registry.collect()
        for each in family.samples
        if not each.name.endswith("_created")
    ]
    if folder := os.environ.get(FOLDER_VARIABLE):
        partial = _own_file(folder).with_suffix(".partial")
        with suppress(OSError):  # on a full disk the others keep its last counts
            partial.write_bytes(orjson.dumps(samples))
            partial.replace(_own_file(folder))
    return samples


@cache
def _own_file(folder: str) -> Path:
    return Path(folder, f"{uuid.uuid4().hex}.json")


def render(database_is_up: bool, status: Status | None, served: str | None) -> bytes:
    return generate_latest(_Totals()) + generate_latest(_Gauges(database_is_up, status, served))
