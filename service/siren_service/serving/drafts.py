"""One list, from a vector to JSON. Nothing here waits, so the shelf cannot change meanwhile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from siren_model.arrays import Floats, Ints
from siren_model.ranking import lists
from siren_service.serving.options import ListOptions
from siren_service.serving.state import Profile, ServingState
from siren_service.store.catalogue import Item

REASONS = 3
DECIMALS = 6


@dataclass(slots=True)
class Draft:
    profile: Profile
    options: ListOptions
    query: Floats | None = None  # without one, the list is the trending list
    scan: Floats | None = None  # see `Index.scans`
    index: str = "items"
    candidates: list[str] | None = None  # if given, only these are ranked
    items: list[dict[str, Any]] = field(default_factory=list)
    is_short: bool = False  # neither the model nor trending could fill it
    is_repeatable: bool = False  # its cache key names all that it depends on

    def select(self, shelf: ServingState) -> None:
        options, positions, k = self.options, shelf.positions, self.options.k
        offer = shelf.on_offer(options.category)
        if self.candidates is not None:
            offered, offer = offer, np.zeros_like(offer)
            given = positions.find(self.candidates)
            offer[given] = offered[given]
        excluded = (positions.find(options.exclude),) if options.exclude else ()
        allowed = lists.eligible(offer, self.profile.rated, *excluded)
        found = None
        if shelf.model and self.query is not None:
            index = shelf.model.indexes[self.index]
            wanted = k * lists.DIVERSITY_POOL if options.diversity else k
            if self.candidates is None:
                found = lists.search(index, self.query, wanted, allowed, self.scan)
            else:
                found = lists.rank(index, self.query, wanted, allowed)
            if options.diversity:
                similar = shelf.model.indexes["similar_items"]
                found = lists.diversify(similar, found, k, options.diversity)
        ranked = lists.fill(found, k, allowed, shelf.trending)
        self.is_short = len(ranked.positions) < k
        self.is_repeatable = not self.is_short and (found is None or found is ranked)
        if self.is_short:
            ranked = lists.fill(ranked, k, allowed, shelf.every_item())
        scores = ranked.scores.astype(np.float64).round(DECIMALS).tolist()
        self.items = [
            {"item_id": item_id, "score": score}
            for item_id, score in zip(positions.names(ranked.positions), scores, strict=True)
        ]
        if options.explain:
            self._explain(shelf, (found or lists.NOTHING).positions)

    def named_ids(self) -> list[str]:
        return [entry["item_id"] for entry in self._entries()]

    def add_titles(self, catalogue: Mapping[str, Item]) -> None:
        for entry in self._entries():
            item = catalogue.get(entry["item_id"])
            entry["title"] = item.title if item else None
            entry["categories"] = item.categories if item else []

    def json(self) -> bytes:
        """The members of the answer that do not say whose it is, and so can be cached."""
        source = "personal" if self.index == "items" else "similar"
        members = {"source": "trending" if self.query is None else source, "items": self.items}
        return orjson.dumps(members)[1:]

    def _entries(self) -> list[dict[str, Any]]:
        return [entry for item in self.items for entry in (item, *item.get("because", ()))]

    def _explain(self, shelf: ServingState, scored: Ints) -> None:
        for item in self.items:
            item["because"] = []
        model, history = shelf.model, self.profile.history
        if not (model and model.encoder and len(scored) and self.index == "items"):
            return
        liked = history.liked
        shares = np.where(liked, model.encoder.contributions(history, scored), 0)
        strongest = np.argpartition(-shares, range(min(REASONS, len(liked))))[:, :REASONS]
        for item, row, columns in zip(self.items, shares, strongest, strict=False):
            names = model.item_ids.names(history.items[columns])
            item["because"] = [
                {"item_id": name, "contribution": round(share, DECIMALS)}
                for name, share in zip(names, row[columns].tolist(), strict=True)
                if share > 0
            ]
