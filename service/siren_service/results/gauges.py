"""Today's results as Prometheus gauges. They come from the database, so all workers agree."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from siren_service.results.report import Results, today
from siren_service.settings import ServiceSettings

POSITIONS = 20  # the later ones would only add series

MEANINGS = {
    "lists": "Lists shown",
    "items_shown": "Items shown",
    "events": "Credited events",
    "value": "The value of credited events",
    "catalogue_share": "The share of the catalogue shown",
    "new_item_share": "The share of new items among those shown",
}


class _Gauges(Collector):
    def __init__(self, results: Results) -> None:
        self._rows = {
            "placement": [row.model_dump() for row in results.by_placement],
            "model": [row.model_dump() for row in results.by_model],
            "position": [row.model_dump() for row in results.by_position[:POSITIONS]],
        }

    def collect(self) -> Iterator[Metric]:
        for label, rows in self._rows.items():
            for name, meaning in MEANINGS.items():
                if not rows or name not in rows[0]:
                    continue
                gauge = GaugeMetricFamily(f"siren_today_{name}_by_{label}", f"{meaning} today")
                for row in rows:
                    labels = {label: str(row[label] or "")}
                    if name == "events":
                        for kind, count in row[name].items():
                            gauge.add_sample(gauge.name, labels | {"event": kind}, count)
                    else:
                        gauge.add_sample(gauge.name, labels, row[name])
                yield gauge


def render(connection: Connection, settings: ServiceSettings) -> bytes:
    day = today(connection, settings)
    return generate_latest(_Gauges(Results.read(connection, settings, day, day)))
