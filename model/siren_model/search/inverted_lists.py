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


def sample(vectors: NDArray[Any], size: int = SAMPLE) -> NDArray[Any]:
    if len(vectors) <= size:
        return vectors
    return vectors[np.sort(np.random.default_rng(0).choice(len(vectors), size, replace=False))]


def inverted_lists(chunks: Iterable[Floats], rows: Floats, queries: Floats) -> tuple[Any, Ints]:
    """An index of all of `chunks`, and each row's list. `rows` and `queries` are samples."""
    of_rows, of_queries = _projections(rows, queries)
    centre = rows.mean(axis=0)  # moving every row alike changes no order
    points = np.concatenate([(chunk - centre) @ of_rows for chunk in chunks])
    lengths, width = np.sqrt(np.vecdot(points, points)), points.shape[1]
    # Long vectors are the likely answers, so they get the finer clusters.
    odds = lengths**2 / np.random.default_rng(0).exponential(size=len(points))
    typical = points[np.argsort(-odds)[: min(SAMPLE, len(points) // 2)]]
    count = min(2 * math.isqrt(len(points)), len(typical) // POINTS_PER_CLUSTER)
    directions = faiss.Kmeans(width, count, niter=8, spherical=True)
    directions.train(typical)
    bands = np.percentile(lengths, LENGTH_PERCENTILES).searchsorted(lengths)
    _, homes = np.unique(directions.assign(points)[1] + count * bands, return_inverse=True)

    sizes, means = np.bincount(homes), faiss.IndexFlatIP(width)
    members = np.split(homes.argsort(), sizes.cumsum()[:-1])
    means.add(np.array([points[each].mean(axis=0) for each in members]))
    codes = faiss.IndexIVFScalarQuantizer(
        means, width, len(sizes), faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT, False
    )
    codes.train(typical)
    codes.add_core(len(points), faiss.swig_ptr(points), None, faiss.swig_ptr(homes))
    projection = faiss.LinearTransform(len(of_queries), width, False)
    faiss.copy_array_to_vector(of_queries.T.ravel(), projection.A)
    projection.is_trained = True
    return faiss.IndexPreTransform(projection, codes), homes


class Prober:
    """Picks the lists to search, since FAISS takes three times as long to put them in order."""

    def __init__(self, searcher: Any) -> None:
        self._searcher = searcher  # owns what follows
        codes: Any = faiss.downcast_index(searcher.index)
        self._search = codes.search_preassigned_c
        self._project = searcher.chain.at(0).apply
        self._means: Floats = codes.quantizer.reconstruct_n()

    def turns(self, queries: Floats) -> Ints:
        """[queries, lists]: how many lists a search must probe to reach each one."""
        order: Ints = (self._project(queries) @ -self._means.T).argsort(axis=1)
        return order.argsort(axis=1) + 1

    def search(self, query: Floats, k: int, probes: int, selector: Any = None) -> Ints:
        """The best rows for `query` [1, width] by their codes, best first and padded with -1."""
        point, how = self._project(query), faiss.SearchParametersIVF()
        promise = self._means @ point[0]
        how.nprobe, how.sel = min(probes, len(promise)), selector
        lists = promise.argpartition(-how.nprobe)[-how.nprobe :]
        promise, scores, rows = promise[lists], np.empty(k, np.float32), np.empty(k, np.int64)
        # The Python wrapper takes no parameters, and would need the shared index to be changed.
        arrays = map(faiss.swig_ptr, (lists, promise, scores, rows))
        self._search(1, faiss.swig_ptr(point), k, *arrays, False, how)
        return rows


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
