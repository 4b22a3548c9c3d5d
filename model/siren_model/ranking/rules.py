"""The rules that reshape a source's order: boosts, caps, a lean to taste, variety, fixed places."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.scorer import Query, Scorer
from siren_model.ranking.sources import NOTHING, Ranked, Source, in_steps
from siren_model.ranking.steps import Steps

LEAN = 0.6  # the weight of a user's taste, where the list's own order has 1


class Boosted:
    """A source whose scores are boosted, and whose best items are still found exactly.

    The items are split by one boost after another. A part is searched only while an unseen item
    of it could still reach the list.
    """

    def __init__(self, source: Source, boosts: Sequence[tuple[Mask, float]]) -> None:
        """Each boost is the items that it applies to, and the logarithm of its factor."""
        self._source = source
        self._boosts = sorted(boosts, key=lambda boost: -abs(boost[1]))

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        best = NOTHING
        # Each part: its items, how many boosts it is split by, their sum, and a bound on scores.
        parts: list[tuple[Mask, int, float, Floats | None]] = [(allowed, 0, 0.0, None)]
        while parts:
            among, split, applied, ceiling = parts.pop()
            reach = applied + sum(max(log, 0) for _, log in self._boosts[split:])
            if not among.any() or self._cannot_enter(best, count, ceiling, reach):
                continue
            found = yield from self._source.best(among, count)
            best = self._merged(best, found, count)
            if len(found.positions) == count and split < len(self._boosts):
                (mask, log), ceiling = self._boosts[split], found.scores[-1:]
                unseen = among.copy()
                unseen[found.positions] = False
                inside = (unseen & mask[: len(among)], split + 1, applied + log, ceiling)
                outside = (unseen & ~mask[: len(among)], split + 1, applied, ceiling)
                parts += [outside, inside] if log > 0 else [inside, outside]
        return best

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        return self._source.boosted(scores, log_factors)

    def _cannot_enter(self, best: Ranked, count: int, ceiling: Floats | None, reach: float) -> bool:
        if ceiling is None or len(best.scores) < count:
            return False
        return bool(self.boosted(ceiling.astype(np.float64), reach)[0] <= best.scores[-1])

    def _merged(self, best: Ranked, found: Ranked, count: int) -> Ranked:
        logs = np.sum([log * mask[found.positions] for mask, log in self._boosts], axis=0)
        boosted = Ranked(found.positions, self.boosted(found.scores.astype(np.float64), logs))
        return Ranked.best(*best.then(boosted), count)


class Interleaved:
    """The best of each group in turn, and then the source's other items."""

    def __init__(self, source: Source, groups: Sequence[Mask]) -> None:
        self._source, self._groups = source, groups

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        lists = []
        for group in self._groups:
            lists.append((yield from self._source.best(allowed & group, count)))
        turns = chain.from_iterable(zip_longest(*(each.positions.tolist() for each in lists)))
        positions = [position for position in dict.fromkeys(turns) if position is not None][:count]
        if missing := count - len(positions):
            others = allowed & ~np.any(self._groups, axis=0)
            positions += (yield from self._source.best(others, missing)).positions.tolist()
        return Ranked(np.array(positions, np.int64), 1 / np.arange(1, len(positions) + 1))

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        return self._source.boosted(scores, log_factors)


class Caps:
    """Counts a list's items by their values, for `max_per`. An item with no value is not capped."""

    def __init__(self, catalogue: Catalogue, most: Mapping[str, int]) -> None:
        self._columns, self._most = {name: catalogue.column(name) for name in most}, most
        self._counts: dict[str, Counter[Any]] = {name: Counter() for name in most}

    def admit(self, positions: Ints, count: int, *, always: bool = False) -> Ints:
        """Counts the first `count` items that fit, and gives their rows in `positions`."""
        admitted: list[int] = []
        columns = [column.keys(positions) for column in self._columns.values()]
        for row in range(len(positions)):
            if len(admitted) == count:
                break
            values = [(name, keys[row]) for name, keys in zip(self._most, columns, strict=True)]
            if always or not any(self._is_full(n, key) for n, keys in values for key in keys):
                admitted.append(row)
                for name, keys in values:
                    self._counts[name].update(keys)
        return np.array(admitted, np.int64)

    def best(self, source: Source, allowed: Mask, count: int) -> Steps[Ranked]:
        """Walks down the source's order, and passes over the items that do not fit."""
        taken, allowed, depth = NOTHING, allowed.copy(), 2 * count
        while True:
            for name, counts in self._counts.items():
                if full := [key for key in counts if self._is_full(name, key)]:
                    allowed &= ~self._columns[name].holding(full)[: len(allowed)]
                    yield
            found = yield from source.best(allowed, depth)
            rows = self.admit(found.positions, count - len(taken.positions))
            taken = taken.then(found.select(rows))
            if len(taken.positions) == count or len(found.positions) < depth:
                return taken
            allowed[found.positions] = False
            yield

    def _is_full(self, name: str, key: object) -> bool:
        return self._counts[name][key] >= self._most[name]


def lean(scorer: Scorer, query: Query, pool: Ranked) -> Steps[Ranked]:
    """Reorders the pool a little towards a user's taste. An item without a vector is average."""
    known = scorer.has_vector(pool.positions)
    if np.count_nonzero(known) < 2:
        return pool
    taste = yield from in_steps(lambda some: scorer.scores(query, some), pool.positions[known])
    deviations = np.zeros(len(known))
    deviations[known] = (taste - taste.mean()) / (taste.std() or 1.0)
    # A few boosted or very popular items must not set the scale for all.
    spread = np.subtract(*np.percentile(pool.scores, [84, 16])) / 2 or 1e-9
    return Ranked.best(pool.positions, pool.scores + LEAN * spread * deviations.clip(-2, 2))


def diversify(scorer: Scorer, pool: Ranked, count: int, diversity: float) -> Steps[Ranked]:
    """Maximal marginal relevance: trade score against likeness to the items already picked."""
    known = scorer.has_vector(pool.positions)
    if scorer.model is None or not known.any():
        return pool
    prepared = scorer.model.indexes["similar_items"].prepared
    vectors = yield from in_steps(
        lambda some: prepared(scorer.vectors(some)), pool.positions[known]
    )
    directions = np.zeros((len(known), vectors.shape[1]), np.float32)
    directions[known] = vectors
    del vectors
    relevance = (pool.scores - pool.scores.min()) / (np.ptp(pool.scores) or 1.0)
    merit = (1 - diversity) * relevance.astype(np.float64)
    likeness = np.full(len(merit), -1.0)
    picked = []
    for _ in range(min(count, len(merit))):
        picked.append(best := int(np.argmax(merit - diversity * likeness)))
        merit[best] = -np.inf
        np.maximum(likeness, directions @ directions[best], out=likeness)
        yield
    return pool.select(np.array(picked))


def insert(ranked: Ranked, places: Mapping[int, int]) -> Ranked:
    """Puts each position at its place, or at the end of a shorter list.

    It takes the score of the item that it displaces, so that scores still order the list.
    """
    positions, scores = ranked.positions.tolist(), ranked.scores.tolist()
    for place, position in sorted(places.items()):
        positions.insert(place, position)
        scores.insert(place, scores[min(place, len(scores) - 1)] if scores else 0.0)
    return Ranked(np.array(positions, np.int64), np.array(scores))
