"""The FAISS index for many rows: 8-bit codes in lists, laid out for the queries that will come.

Plain IVF must scan a third of such rows for the same recall. It spends its clusters on coordinates
that queries hardly weigh, and mixes the few long vectors that win with the many short ones that
cannot.
"""

import math
from collections.abc import Iterable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Floats, Ints

SAMPLE = 80_000
POINTS_PER_CLUSTER = 40  # at least; FAISS warns of fewer
KEPT_VARIANCE = 0.999  # of the scores
LANES = 16  # FAISS scans other widths without SIMD
LENGTH_PERCENTILES = (75, 94)  # each direction has a list for each band of lengths
SPREAD_ROWS = 16
OPTIMISM = 2.5  # a list's promise is this many standard deviations above its mean's score
SETTLED = 0.05  # a search ends when doubling it replaced at most this share of the best rows


def sample(vectors: NDArray[Any], size: int = SAMPLE) -> NDArray[Any]:
    if len(vectors) <= size:
        return vectors
    rows = np.random.default_rng(0).choice(len(vectors), size, replace=False)
    return vectors.take(np.sort(rows), axis=0)


def inverted_lists(
    chunks: Iterable[Floats], rows: Floats, queries: Floats, fineness: float
) -> tuple[Any, Ints, Floats]:
    """An index of all of `chunks`, each row's list, and each list's spread: see `Prober`.

    `rows` and `queries` are samples. There are `fineness` directions for each root of the number
    of rows.
    """
    of_rows, of_queries = _projections(rows, queries)
    centre = rows.mean(axis=0)  # moving every row alike changes no order
    points = np.concatenate([(chunk - centre) @ of_rows for chunk in chunks])
    lengths, width = np.sqrt(np.vecdot(points, points)), points.shape[1]
    # Long vectors are the likely answers, so they get the finer clusters.
    odds = lengths**2 / np.random.default_rng(0).exponential(size=len(points))
    count = round(fineness * math.isqrt(len(points)))
    size = min(POINTS_PER_CLUSTER * count, SAMPLE, len(points) // 2)
    typical = points[np.argsort(-odds)[:size]]
    directions = faiss.Kmeans(width, size // POINTS_PER_CLUSTER, niter=8, spherical=True)
    directions.train(typical)
    bands = np.percentile(lengths, LENGTH_PERCENTILES).searchsorted(lengths)
    _, homes = np.unique(directions.assign(points)[1] + directions.k * bands, return_inverse=True)

    sizes, means = np.bincount(homes), faiss.IndexFlatIP(width)
    members = np.split(homes.argsort(), sizes.cumsum()[:-1])
    centres = np.array([points[each].mean(axis=0) for each in members])
    means.add(centres)
    variances = np.bincount(homes, lengths**2) / sizes - np.vecdot(centres, centres)
    spreads = np.sqrt(variances.clip(0) / width).astype(np.float32)
    codes = faiss.IndexIVFScalarQuantizer(
        means, width, len(sizes), faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT, False
    )
    codes.train(typical)
    codes.add_core(len(points), faiss.swig_ptr(points), None, faiss.swig_ptr(homes))
    projection = faiss.LinearTransform(len(of_queries), width, False)
    faiss.copy_array_to_vector(of_queries.T.ravel(), projection.A)
    projection.is_trained = True
    return faiss.IndexPreTransform(projection, codes), homes, spreads


class Prober:
    """Searches the lists in order of promise, until further ones stop improving the result.

    FAISS would order them by their mean's score. A list of long, scattered vectors holds better
    rows than its mean suggests, and allowing for that saves most of the work.
    """

    def __init__(self, searcher: Any, spreads: Floats | None) -> None:
        """`spreads` [lists] has the standard deviation of a coordinate among each list's rows."""
        self._searcher = searcher  # owns what follows
        codes: Any = faiss.downcast_index(searcher.index)
        self._codes = codes
        projection: Any = faiss.downcast_VectorTransform(searcher.chain.at(0))
        self._projection = faiss.vector_to_array(projection.A).reshape(projection.d_out, -1)
        self._means: Floats = codes.quantizer.reconstruct_n()
        self._spreads = _estimated_spreads(codes, self._means) if spreads is None else spreads

    def probes_needed(self, queries: Floats) -> Ints:
        """[queries, lists]: how many lists a search must probe to reach each one."""
        return (-self._promises(self._project(queries))).argsort(axis=1).argsort(axis=1) + 1

    def search(self, query: Floats, k: int, count: int, probes: int, selector: Any) -> Ints:
        """The best `count` rows for `query` [1, width], judged by their codes.

        It probes at least `probes` lists, and doubles that until the newer half of them has added
        little to the best `k` and the next list promises no more. So it goes further when a filter
        or a user's history has ruled out the nearest rows.
        """
        point = self._project(query)
        promises = self._promises(point)[0]
        start = (probes + 1) // 2
        order = _best_first(promises, 4 * start + 1)  # most searches go no further
        scores, rows = self._scan(point, order[:start], count, selector)
        while start < len(promises):
            end = 2 * start
            if len(order) < min(end + 1, len(promises)):
                order = _best_first(promises, len(promises))
            new_scores, new_rows = self._scan(point, order[start:end], count, selector)
            scores, rows = np.concatenate([scores, new_scores]), np.concatenate([rows, new_rows])
            best = (-scores).argsort(kind="stable")[:count]
            scores, rows, start = scores[best], rows[best], end
            is_settled = rows[k - 1] >= 0 and np.count_nonzero(best[:k] >= count) <= SETTLED * k
            if is_settled and (promises[order[start : start + 1]] < scores[k - 1]).all():
                break
        return rows[rows >= 0]

    def _project(self, queries: Floats) -> Floats:
        # A matrix product would wake the thread pools of both NumPy and FAISS, which then fight
        # for the cores and make a search ten times slower. `vecdot` uses one thread.
        points: Floats = np.vecdot(queries[:, None], self._projection)
        return points

    def _promises(self, points: Floats) -> Floats:
        """[points, lists]: the score that a good row of each list would have."""
        lengths = np.sqrt(np.vecdot(points, points))[:, None]
        means = np.vecdot(points[:, None], self._means)
        promises: Floats = means + OPTIMISM * lengths * self._spreads
        return promises

    def _scan(self, point: Floats, lists: Ints, count: int, selector: Any) -> tuple[Floats, Ints]:
        """Scores and rows, best first. Short results are padded with the row -1."""
        how = faiss.SearchParametersIVF()
        how.nprobe, how.sel = len(lists), selector
        scores, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        unused = np.zeros(len(lists), np.float32)  # the codes are not relative to their list's mean
        # The Python wrapper takes no parameters, and would need the shared index to be changed.
        arrays = map(faiss.swig_ptr, (lists, unused, scores, rows))
        self._codes.search_preassigned_c(1, faiss.swig_ptr(point), count, *arrays, False, how)
        return scores, rows


def _best_first(promises: Floats, count: int) -> Ints:
    """At least the best `count` lists. Ties go by number, so that more begin with the same."""
    if count >= len(promises):
        return (-promises).argsort(kind="stable")
    lists: Ints = (promises >= np.partition(promises, -count)[-count]).nonzero()[0]
    return lists[(-promises[lists]).argsort(kind="stable")]


def _estimated_spreads(codes: Any, means: Floats) -> Floats:
    """From each list's first rows, for a bundle of format 1, which does not hold them."""
    sizes = np.array([min(codes.get_list_size(at), SPREAD_ROWS) for at in range(len(means))])
    stored = [
        faiss.rev_swig_ptr(codes.invlists.get_codes(at), size * codes.code_size)
        for at, size in enumerate(sizes.tolist())
    ]
    points = codes.sq.decode(np.concatenate(stored).reshape(-1, codes.code_size))
    points -= means.repeat(sizes, axis=0)
    squares = np.add.reduceat(np.vecdot(points, points), sizes.cumsum() - sizes)
    spreads: Floats = np.sqrt(squares / sizes / means.shape[1], dtype=np.float32)
    return spreads


def _projections(rows: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Two of [width, fewer] that keep inner products, after which queries point every way alike."""
    queries = queries / np.linalg.norm(queries, axis=1, keepdims=True).clip(1e-12)
    powers, axes = np.linalg.eigh((queries.T @ queries).astype(np.float64))
    spreads = np.sqrt(powers.clip(1e-8 * powers[-1] + 1e-30))
    weighted = (rows - rows.mean(axis=0)) @ (axes * spreads).astype(np.float32)
    variances, principal = np.linalg.eigh((weighted.T @ weighted).astype(np.float64))
    needed = variances[::-1].cumsum().searchsorted(KEPT_VARIANCE * variances.sum()) + 1
    kept = np.zeros((len(axes), LANES * math.ceil(needed / LANES)))
    kept[:, : len(axes)] = principal[:, ::-1][:, : kept.shape[1]]
    spreads /= spreads[-1]
    return (
        (axes * spreads @ kept).astype(np.float32),
        (axes / spreads @ kept).astype(np.float32),
    )
