"""Where a list's items come from. Each source gives the best of the items that a mask allows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.ranking.scorer import Query, Scorer
from siren_model.ranking.steps import Steps, finish
from siren_model.search.index import SPARE, effort_for

MOVERS = 256  # allowed items with the highest live bias, scored beside a large index's search
MOVERS_HEAD = 8_192  # items among which they are looked for
LEAST_RISE = 0.05  # in log-odds. The search itself allows for less
TRENDING_HEAD = 4_096  # items kept in order; a list that needs more looks through them all
NEW_ITEM_TRUST = 0.5  # on the similarity of an item that is known only by its text
ROWS_PER_STEP = 4_096  # scored at once, which bounds memory
QUERIES_PER_SCAN = 32
_LOWEST = np.float32(-np.inf)


class Ranked(NamedTuple):
    """Item positions, best first."""

    positions: Ints
    scores: Floats

    @classmethod
    def best(cls, positions: Ints, scores: Floats, count: int | None = None) -> Self:
        order = (-scores).argsort(kind="stable")[:count]
        return cls(positions[order], scores[order])

    def select(self, which: Mask | Ints | slice) -> Ranked:
        return Ranked(self.positions[which], self.scores[which])

    def then(self, other: Ranked) -> Ranked:
        return Ranked(*map(np.concatenate, zip(self, other, strict=True)))


NOTHING = Ranked(np.empty(0, np.int64), np.empty(0))


class Source(Protocol):
    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        """Fewer than `count` only if it can score no more of the allowed items."""

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        """It rises with both arguments."""


class Personal:
    """By the model's whole score."""

    def __init__(
        self, scorer: Scorer, query: Query, scan: Floats | None, described: Ints, newer: Floats
    ) -> None:
        """`scan` has rough scores of the model's items, and `newer` those of the `described`."""
        self._scorer, self.query, self._scan, self._newer = scorer, query, scan, newer
        self._described = described

    @classmethod
    def many(cls, scorer: Scorer, queries: Sequence[Query]) -> Iterator[Self]:
        """The queries share one pass over the newer items, and over an exact index."""
        for start in range(0, len(queries), QUERIES_PER_SCAN):
            some = queries[start : start + QUERIES_PER_SCAN]
            vectors = np.array([query.vector for query in some])
            described = scorer.described  # as it is now: it may grow before a list is made
            scans = zip(
                some, _scans(scorer, vectors), _scans_of_newer(scorer, vectors), strict=True
            )
            for query, scan, newer in scans:
                yield cls(scorer, query, scan, described, newer)

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        """Rough scores lack the term for the user's own items, so those are all candidates."""
        scorer, query, own = self._scorer, self.query, self.query.own_items
        if len(own):
            own = allowed_of(own, allowed)
            own, allowed = own[scorer.has_vector(own)], allowed.copy()
            allowed[own] = False
        least = -np.inf  # the score that a newer item must reach
        if self._scan is None:
            candidates = self._search(allowed, count)
        else:
            candidates = _highest(self._scan, allowed, count + SPARE)
            if len(self._newer) and len(candidates) >= count + SPARE:
                least = float(self._scan[candidates].min())
        if len(self._newer):
            candidates = np.append(candidates, self._best_newer(allowed, count, least))
        if len(own):
            candidates = np.sort(np.append(candidates, own))
        # Every way of finding candidates ends in the same exact scoring, so all agree.
        scores = yield from in_steps(lambda some: scorer.scores(query, some), candidates)
        return Ranked.best(candidates, scores, count)

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        return scores + log_factors

    def _search(self, allowed: Mask, count: int) -> Ints:
        """The index knows only the vectors, so the items whose counts rose most are added."""
        scorer = self._scorer
        assert scorer.model
        index = scorer.model.indexes["items"]
        indexed = allowed[: len(index.vectors)]
        effort = effort_for(float(self.query.edges))
        found = index.candidates(self.query.vector, count, indexed, effort)
        if (bias := scorer.live_bias) is None:
            return found
        head = _derived(scorer, "movers", bias, lambda: _risen(bias[: len(indexed)]))
        both = np.sort(np.append(found, head[indexed[head]][:MOVERS]))
        return both[np.diff(both, prepend=-1) != 0]

    def _best_newer(self, allowed: Mask, count: int, least: float) -> Ints:
        rows = (self._newer >= least).nonzero()[0]
        positions = self._described[rows]
        is_allowed = _at(allowed, positions).astype(bool)
        best: Ints = positions[_highest(self._newer[rows], is_allowed, count + SPARE)]
        return best


class Similar:
    """By the cosine with one item, lessened for items that few have rated."""

    def __init__(self, scorer: Scorer, position: int) -> None:
        assert scorer.model
        self._scorer, self._index = scorer, scorer.model.indexes["similar_items"]
        self._vector = scorer.vectors(np.array([position]))[0]

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        index = self._index
        found = Ranked(*index.search(self._vector, count, allowed[: len(index.vectors)]))
        yield
        scorer, described = self._scorer, self._scorer.described
        if not len(described):
            return found
        directions = _derived(
            scorer, "directions", described, lambda: index.prepared(scorer.vectors(described))
        )
        scores = NEW_ITEM_TRUST * np.vecdot(directions, index.prepared(self._vector[None]))
        is_allowed = _at(allowed, described).astype(bool) & self._scorer.is_known(described)
        rows = _highest(scores, is_allowed, count)
        return Ranked.best(*found.then(Ranked(described[rows], scores[rows])), count)

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        boosted: Floats = scores * np.exp(np.sign(scores) * log_factors)
        return boosted


class Trending:
    """By recent likes. It scores every item, so it can complete any list."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._scores = scorer, scorer.trending

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        head = _derived(self._scorer, "trending", self._scores, self._head)
        positions = allowed_of(head, allowed)[:count]
        if len(positions) < count:
            positions = yield from self._in_order(np.flatnonzero(allowed), count)
        yield
        return Ranked(positions, _at(self._scores, positions))

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        # The tiny term lets boosts order the items that no one has liked.
        boosted: Floats = (scores.astype(np.float64) + 1e-30) * np.exp(log_factors)
        return boosted

    def _head(self) -> Ints:
        return finish(self._in_order(np.flatnonzero(self._scores > 0), TRENDING_HEAD))

    def _in_order(self, positions: Ints, count: int) -> Steps[Ints]:
        """Each worker numbers the newer items in its own order, so their ties go by id."""
        known, scores = self._scorer.positions, _at(self._scores, positions)
        is_liked = scores > 0
        if np.count_nonzero(is_liked) >= count:
            positions, scores = positions[is_liked], scores[is_liked]
            positions = positions[scores >= np.partition(scores, -count)[-count]]
        else:  # of the model's other items, which all tie, only the first can be listed
            is_newer = positions >= len(known.modelled)
            positions = positions[is_liked | is_newer | (np.arange(len(positions)) < count)]
        split = int(positions.searchsorted(len(known.modelled)))
        newer: list[tuple[float, str, int]] = []
        for start in range(split, len(positions), ROWS_PER_STEP):
            some = positions[start : start + ROWS_PER_STEP]
            keys = ((-_at(self._scores, some)).tolist(), known.names(some), some.tolist())
            newer = sorted([*newer, *zip(*keys, strict=True)])[:count]
            yield
        positions = np.append(positions[:split], np.array([each[2] for each in newer], np.int64))
        return Ranked.best(positions, _at(self._scores, positions), count).positions


class Avoiding:
    """Another source, less some items that it seldom finds. Looking first spares a large mask."""

    def __init__(self, source: Source, avoided: Mask) -> None:
        """`avoided` may be shorter than the masks to come."""
        self._source, self._avoided = source, avoided

    def best(self, allowed: Mask, count: int) -> Steps[Ranked]:
        found = yield from self._source.best(allowed, count)
        if len(allowed_of(found.positions, self._avoided)):
            allowed = allowed.copy()
            allowed[: len(self._avoided)] &= ~self._avoided
            found = yield from self._source.best(allowed, count)
        return found

    def boosted(self, scores: Floats, log_factors: Floats | float) -> Floats:
        return self._source.boosted(scores, log_factors)


def allowed_of(positions: Ints, allowed: Mask) -> Ints:
    """A position that was given out after the mask was made is not allowed."""
    positions = positions[positions < len(allowed)]
    return positions[allowed[positions]]


def in_steps(score: Callable[[Ints], Floats], positions: Ints) -> Steps[Floats]:
    parts = []
    for start in range(0, len(positions), ROWS_PER_STEP):
        parts.append(score(positions[start : start + ROWS_PER_STEP]))
        yield
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0)])


def _scans(scorer: Scorer, vectors: Floats) -> Sequence[Floats | None]:
    """Each query's score of all the model's items, but for rounding. None for a large index."""
    assert scorer.model
    index = scorer.model.indexes["items"]
    if index.probes:
        return [None] * len(vectors)
    scans = vectors @ index.vectors.T
    if (bias := scorer.live_bias) is not None:
        scans[:, : len(bias)] += bias[: scans.shape[1]]
    return list(scans)


def _scans_of_newer(scorer: Scorer, vectors: Floats) -> Floats:
    """[queries, described]: the same for newer items, in the few coordinates that they use."""
    described, bias = scorer.described, scorer.live_bias
    if not len(described):
        return vectors[:, :0]
    axes = scorer.newer_axes
    compact = _derived(scorer, "compact", described, lambda: scorer.vectors(described) @ axes)
    scans: Floats = vectors @ axes @ compact.T
    return scans if bias is None else scans + _at(bias, described)


def _highest(scores: Floats, allowed: Mask, count: int) -> Ints:
    """Ascending: the allowed rows with the `count` highest finite scores, and any that tie."""
    size = min(len(scores), len(allowed))
    scores = np.where(allowed[:size], scores[:size], _LOWEST)
    least = np.partition(scores, -count)[-count] if count < size else -np.inf
    rows: Ints = (scores >= least if least > -np.inf else scores > least).nonzero()[0]
    return rows


def _risen(bias: Floats) -> Ints:
    """The items whose live bias has risen most, above the median, by falling bias."""
    rows = np.flatnonzero(bias > np.median(bias[:: len(bias) // 10_000 + 1]) + LEAST_RISE)
    return Ranked.best(rows, bias[rows], MOVERS_HEAD).positions


def _at(values: Floats | Mask | None, positions: Ints) -> Floats:
    """The items beyond the end of `values` have 0."""
    if values is None or not len(values):
        return np.zeros(len(positions), np.float32)
    found: Floats = np.where(positions < len(values), values.take(positions, mode="clip"), 0)
    return found


_DERIVED: WeakKeyDictionary[Scorer, dict[str, tuple[object, Any]]] = WeakKeyDictionary()


def _derived[T](scorer: Scorer, name: str, origin: object, compute: Callable[[], T]) -> T:
    """Computed once for each `origin`: a scorer replaces its arrays, and never changes them."""
    known = _DERIVED.setdefault(scorer, {})
    entry = known.get(name)
    if entry is None or entry[0] is not origin:
        entry = known[name] = (origin, compute())
    value: T = entry[1]
    return value
