"""FAISS inner-product search over the rows that a mask allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Floats, Ints, Mask
from siren_model.search.inverted_lists import Prober, inverted_lists, sample

EXACT_UP_TO = 30_000  # rows; a scan of these takes about half a millisecond
TARGET_RECALL = 0.98
RECALL_DEPTH = 20
PROBE_QUERIES = 500
FEWEST_PROBES = 48  # these take less time than the rest of a search
DEPTH_EXPONENT = 0.7  # the lists needed grow as this power of the depth of the last result
USUAL_EDGES, EDGES_PER_EFFORT, MOST_EFFORT = 80, 35, 16
NARROW_SHARE = 0.005  # with fewer rows allowed, scoring just those is quicker than searching
FINE, COARSE = 2.0, 0.7  # finer lists are quicker to search, and slower to build
CHUNK = 65_536
SPARE = 4  # candidates beyond k, for those that rounding puts in another order


@dataclass
class Index:
    vectors: Floats  # [rows, width]
    searcher: Any  # the FAISS index
    cosine_width: int = 0  # if set, compare the directions of that many leading coordinates
    probes: int = 0  # inverted lists to search; 0 for an exact index
    trust: Floats | None = None  # [rows]: factors on their scores
    spreads: Floats | None = None  # [lists]
    _prober: Prober | None = field(init=False)

    def __post_init__(self) -> None:
        self._prober = Prober(self.searcher, self.spreads) if self.probes else None

    @classmethod
    def build(
        cls,
        vectors: Floats,
        queries: Floats,
        cosine_width: int = 0,
        trust: Floats | None = None,
        fineness: float = FINE,
        efforts: Floats | None = None,
    ) -> Self:
        """Exact when small. Otherwise it probes enough to reach the target on `queries`.

        `efforts` [queries] are what their searches will be given: see `candidates`.
        """
        searcher = faiss.IndexFlatIP(cosine_width or vectors.shape[1])
        index = cls(vectors, searcher, cosine_width, trust=trust)
        if len(vectors) <= EXACT_UP_TO:
            searcher.add(index._stored(slice(None)))
            return index
        rows = index._stored(sample(np.arange(len(vectors))))
        chunks = (chunk for _, chunk in index._chunks())
        lists, homes, spreads = inverted_lists(
            chunks, rows, index.prepared(sample(queries)), fineness
        )
        # Probe as many lists as it takes to reach those that hold the exact best rows.
        queries = index.prepared(sample(queries, PROBE_QUERIES))
        best = homes[index._exact_best(queries)[1]]
        needed = np.take_along_axis(Prober(lists, spreads).probes_needed(queries), best, axis=1)
        if efforts is not None:
            needed = needed / sample(efforts, PROBE_QUERIES)[:, None]
        probes = max(math.ceil(np.quantile(needed, TARGET_RECALL)), FEWEST_PROBES)
        return replace(index, searcher=lists, probes=probes, spreads=spreads)

    def search(self, query: Floats, k: int, allowed: Mask) -> tuple[Ints, Floats]:
        """The best `k` allowed rows and their exact scores; fewer only if fewer are allowed."""
        rows = self.candidates(query, k, allowed)
        scores = self.score(query, rows)
        best = (-scores).argsort(kind="stable")[:k]
        return rows[best], scores[best]

    def candidates(self, query: Floats, k: int, allowed: Mask, effort: float = 1.0) -> Ints:
        """Ascending allowed rows, among which exact scoring will find the best `k`.

        `effort` multiplies the number of lists that a large index probes.
        """
        query, bits = self.prepared(query[None]), np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        if self._prober is None:
            how = faiss.SearchParameters()
            how.sel = selector
            rows: Ints = self.searcher.search(query, k + SPARE, params=how)[1][0]
            return np.sort(rows[rows >= 0])  # short results are padded with -1
        count, wanted = _count_bits(bits), 2 * k + 10
        if count <= max(wanted, NARROW_SHARE * len(allowed)):
            return np.flatnonzero(allowed)
        # A filter, or a longer list, reaches further from the query than the calibration did.
        depth = max(k / RECALL_DEPTH, 1) * len(allowed) / count
        probes = round(self.probes * effort * depth**DEPTH_EXPONENT)
        return np.sort(self._prober.search(query, k, wanted, probes, selector))

    def score(self, query: Floats, rows: Ints) -> Floats:
        # Unlike a matrix product, this rounds a row the same whatever its neighbours are.
        scores: Floats = np.vecdot(self._stored(rows), self.prepared(query[None])[0])
        return scores

    def recall(self, queries: Floats) -> float:
        """The share of exact search's best rows that this index finds, for a sample of queries."""
        queries, everything = sample(queries, PROBE_QUERIES), np.ones(len(self.vectors), bool)
        best, found = self._exact_best(queries)[0], 0
        for query, lowest in zip(queries, best.min(axis=1), strict=True):
            # Judged by score rather than by row, so that ties count as found.
            scores = self.search(query, RECALL_DEPTH, everything)[1]
            found += int(np.count_nonzero(scores >= lowest - 1e-5 * (1 + abs(lowest))))
        return found / best.size

    def prepared(self, vectors: Floats) -> NDArray[np.float32]:
        if self.cosine_width:
            vectors = vectors[:, : self.cosine_width]
            vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        prepared: NDArray[np.float32] = np.ascontiguousarray(vectors, np.float32)
        return prepared

    def _stored(self, rows: Ints | slice) -> NDArray[np.float32]:
        vectors = self.prepared(self.vectors[rows])
        if self.trust is not None:
            vectors = np.multiply(vectors, self.trust[rows, None], dtype=np.float32)
        return vectors

    def _chunks(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        for start in range(0, len(self.vectors), CHUNK):
            yield start, self._stored(slice(start, start + CHUNK))

    def _exact_best(self, queries: Floats) -> tuple[Floats, Ints]:
        """Each query's best scores and their rows: two of [queries, depth]."""
        depth = min(RECALL_DEPTH, len(self.vectors))
        queries, best = self.prepared(queries), faiss.ResultHeap(len(queries), depth, keep_max=True)
        for start, chunk in self._chunks():
            scores, rows = faiss.knn(queries, chunk, depth, faiss.METRIC_INNER_PRODUCT)
            best.add_result(scores, rows + start)
        best.finalize()
        return best.D, best.I


def effort_for[T: (float, Floats)](edges: T) -> T:
    """For a user with that many. A long history has many tastes, and owns the best of each."""
    effort: T = np.minimum(1 + np.maximum(edges - USUAL_EDGES, 0) / EDGES_PER_EFFORT, MOST_EFFORT)
    return effort


def _count_bits(bits: NDArray[np.uint8]) -> int:
    whole = len(bits) // 8 * 8  # eight bytes at a time is far quicker
    parts = bits[:whole].view(np.uint64), bits[whole:]
    return sum(int(np.bitwise_count(part).sum()) for part in parts)
