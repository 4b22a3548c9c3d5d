"""What `Lists` is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
import orjson

from siren_model.ranking.request import RankedList, SourceName
from siren_service.results.assignment import Assignment
from siren_service.serving.options import SavedOptions

DECIMALS = 6


class TrialRow(NamedTuple):
    """A rating or an event that counts for one list, and is not stored."""

    item_id: str
    kind: int
    value: float  # the rating, or the event's count
    timestamp: datetime | None  # None is now


@dataclass(slots=True)
class ListRequest:
    options: SavedOptions
    user_id: str = ""  # no user has the empty id
    source: SourceName = "personal"
    item_id: str | None = None  # whose similar items are asked for
    candidates: list[str] | None = None  # if given, only these are ranked
    trial: Sequence[TrialRow] = ()
    track: bool = True


@dataclass(slots=True)
class Listing:
    """A ranked list in terms that every worker shares, as the caches hold it."""

    source: SourceName
    item_ids: list[str]
    scores: list[float]
    new_items: int  # how many of them the model was not trained on
    reasons: list[list[tuple[str, float, str | None]]] | None  # item id, contribution, event
    titles: dict[str, tuple[str | None, list[str]]] | None  # by item id; with its categories
    rendered: object = None  # left by whoever answers with it, to use again on a cache hit

    @classmethod
    def of(cls, ranked: RankedList, modelled_items: int) -> Self:
        reasons = None
        if ranked.reasons is not None:
            reasons = [
                [
                    (r.item_id, round(r.contribution, DECIMALS), event_name(r.kind))
                    for r in item_reasons
                ]
                for item_reasons in ranked.reasons
            ]
        scores = ranked.scores.astype(np.float64).round(DECIMALS).tolist()
        new_items = int(np.count_nonzero(ranked.positions >= modelled_items))
        return cls(ranked.source, ranked.item_ids, scores, new_items, reasons, None)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*orjson.loads(packed))

    def pack(self) -> bytes:
        fields = (
            self.source,
            self.item_ids,
            self.scores,
            self.new_items,
            self.reasons,
            self.titles,
        )
        return orjson.dumps(fields)

    @property
    def nbytes(self) -> int:
        """About how much memory it takes, once rendered."""
        size = 800 + 140 * len(self.item_ids) + 2 * sum(map(len, self.item_ids))
        if self.reasons or self.titles:
            size += 8 * len(self.pack())
        return size

    def named_ids(self) -> list[str]:
        return self.item_ids + [reason[0] for each in self.reasons or () for reason in each]


class Answer(NamedTuple):
    listing: Listing
    model_version: str | None
    degraded: bool  # made without the database, so without the user's feedback
    list_id: str | None
    arm: Assignment | None


def event_name(kind: str) -> str | None:
    return None if kind == "rating" else kind
