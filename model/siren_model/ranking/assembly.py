"""Makes one list from the eligible items.

Pins and new items reserve their places, and the source's order fills the rest. If the source runs
out, trending completes the list. Items that all their raters dislike come last of all.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import neg

import numpy as np
import xxhash

from siren_model.arrays import Ints, Mask
from siren_model.ranking import rules
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.conditions import Condition
from siren_model.ranking.eligibility import pinned
from siren_model.ranking.options import in_categories
from siren_model.ranking.reasons import Reason, reasons
from siren_model.ranking.request import RankedList, Request, SourceName
from siren_model.ranking.scorer import Query, Scorer
from siren_model.ranking.sources import NOTHING, Avoiding, Personal, Ranked, Source, Trending
from siren_model.ranking.steps import Steps

POOL = 4  # candidates for each place in a list that is diversified, or leans to a taste
INTEREST_EDGES = 30  # chosen categories multiply the odds by 1 + this / the user's edges
NEW_ITEM_DELAY = 2  # places by which new items are moved down, to spare the top of a list


class ListMaker:
    def __init__(
        self,
        scorer: Scorer,
        catalogue: Catalogue,
        request: Request,
        query: Query | None,
        allowed: Mask,
        now: float,
    ) -> None:
        self._scorer, self._catalogue, self._now = scorer, catalogue, now
        self._request, self._options, self._query = request, request.options, query
        most = request.options.max_per
        self._caps = rules.Caps(catalogue, most) if most else None
        self._allowed = allowed  # the eligible items that are not in the list yet

    def make(
        self, name: SourceName, source: Source, new_item_share: float = 0.0
    ) -> Steps[RankedList]:
        options, scorer = self._options, self._scorer
        pins = pinned(self._catalogue, options, self._allowed)
        if pins:
            self._reserve(np.array(list(pins.values())), len(pins), always=True)
        room = options.k - len(pins)
        new_items = (yield from self._new_items(room, new_item_share)) if new_item_share else {}
        room -= len(new_items)

        ranked, explained, uses_trending = NOTHING, list(new_items.values()), False
        for each, avoided in self._sources(name, source) if room else ():
            found = yield from self._best(each, avoided, room - len(ranked.positions))
            uses_trending |= isinstance(each, Trending)
            if options.explain and isinstance(each, Personal):
                explained += found.positions.tolist()
            ranked = _followed(ranked, found)
            if len(ranked.positions) == room:
                break
            self._allowed[found.positions] = False
        if new_items:
            ranked = rules.insert(ranked, self._no_lower_than_earned(new_items, ranked))
        if pins:
            ranked = rules.insert(ranked, pins)

        positions = ranked.positions
        return RankedList(
            positions,
            scorer.positions.names(positions),
            ranked.scores,
            name,
            (yield from self._reasons(positions, explained)) if options.explain else None,
            uses_trending,
            is_short=len(positions) < options.k,
        )

    def _sources(self, name: SourceName, source: Source) -> Iterator[tuple[Source, Mask | None]]:
        """In the order in which they fill the list, each with the items that it is to pass over.

        Items that all their raters dislike wait until no other is left.
        """
        shunned = self._scorer.shunned  # as it is now: the live counts may replace it meanwhile
        yield source, shunned
        reserves = [] if name == "trending" else [Trending(self._scorer)]
        yield from ((each, shunned) for each in reserves)
        if (shunned & self._allowed[: len(shunned)]).any():
            yield from ((each, None) for each in (source, *reserves))

    def _best(self, source: Source, avoided: Mask | None, count: int) -> Steps[Ranked]:
        options, query = self._options, self._query
        leans = query is not None and not isinstance(source, Personal) and self._request.lean
        is_trending = isinstance(source, Trending)
        varies = options.diversity and not is_trending
        if avoided is not None:
            source = Avoiding(source, avoided)
        if options.boosts or options.interests:
            source = yield from self._steered(source, is_trending)
        wanted = POOL * count if leans or varies else count
        if self._caps:
            pool = yield from self._caps.best(source, self._allowed, wanted)
        else:
            pool = yield from source.best(self._allowed, wanted)
        if query and leans:
            pool = yield from rules.lean(self._scorer, query, pool)
        if varies:
            pool = yield from rules.diversify(self._scorer, pool, count, options.diversity)
        return pool.select(slice(count)) if leans or varies else pool

    def _steered(self, source: Source, is_trending: bool) -> Steps[Source]:
        """Under the boosts, and a newcomer's chosen categories."""
        options = self._options
        factors = [(boost.condition, boost.factor) for boost in options.boosts]
        if options.interests and not is_trending:
            factor = 1 + INTEREST_EDGES / max(len(self._request.history.items), 1)
            factors.append((in_categories(options.interests), factor))
        if factors:
            masks = yield from self._masks([condition for condition, _ in factors])
            logs = [math.log(factor) for _, factor in factors]
            source = rules.Boosted(source, list(zip(masks, logs, strict=True)))
        if options.interests and is_trending:
            masks = yield from self._masks([in_categories([name]) for name in options.interests])
            source = rules.Interleaved(source, masks)
        return source

    def _masks(self, conditions: Sequence[Condition]) -> Steps[list[Mask]]:
        masks = []
        for condition in conditions:
            mask = yield from self._catalogue.mask(condition, self._now)
            masks.append(mask[: len(self._allowed)])
        return masks

    def _new_items(self, room: int, share: float) -> Steps[dict[int, int]]:
        """By place from 0. Every 1 / share places, one goes to an item that has had no chance.

        Where the first such place falls differs by user, so that short lists give their share too.
        """
        request = self._request
        if self._query is None or request.is_narrow:
            return {}
        seed = f"{request.user_id} {len(request.history.items)}".encode()
        phase = xxhash.xxh32_intdigest(seed) / 2**32
        count = min(int(room * share + phase), room)
        if not count:
            return {}
        allowed = self._allowed
        if buried := [boost.condition for boost in self._options.boosts if boost.factor < 1]:
            allowed = allowed & ~np.any((yield from self._masks(buried)), axis=0)
        offered = self._scorer.new_items_for(self._query, allowed, POOL * count)
        if not len(offered):
            return {}
        items = self._reserve(offered, count).tolist()
        due = (math.ceil((at + 1 - phase) / share) - 1 + NEW_ITEM_DELAY for at in range(count))
        return {
            min(place, room - len(items) + at): item
            for at, (item, place) in enumerate(zip(items, due, strict=False))
        }

    def _no_lower_than_earned(self, new_items: dict[int, int], ranked: Ranked) -> dict[int, int]:
        """A new item moves up if its own score would have put it higher."""
        assert self._query
        scores = self._scorer.scores(self._query, np.array(list(new_items.values()))).tolist()
        others, places = ranked.scores.tolist(), []
        for (place, item), score in zip(new_items.items(), scores, strict=True):
            earned = bisect_right(others, -score, key=neg)
            places.append((min(place, earned) if earned < len(others) else place, item))
        moved, last = {}, -1
        for place, item in sorted(places):
            moved[last := max(place, last + 1)] = item
        return moved

    def _reserve(self, positions: Ints, count: int, *, always: bool = False) -> Ints:
        rows = self._caps.admit(positions, count, always=always) if self._caps else slice(count)
        reserved = positions[rows]
        self._allowed[reserved] = False
        return reserved

    def _reasons(self, positions: Ints, explained: list[int]) -> Steps[list[list[Reason]]]:
        """Only for the items that the user's own feedback put in the list."""
        found = yield from reasons(
            self._scorer, self._request.history, np.array(explained, np.int64)
        )
        by_position = dict(zip(explained, found, strict=True))
        return [by_position.get(position, []) for position in positions.tolist()]


def _followed(head: Ranked, tail: Ranked) -> Ranked:
    """The tail's scores are on another scale, and must not seem to outrank the head."""
    if not len(head.positions):
        return tail
    return head.then(Ranked(tail.positions, np.full(len(tail.positions), head.scores.min())))
