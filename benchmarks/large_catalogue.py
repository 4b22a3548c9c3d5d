"""Rank a million items with ten attributes: filters, price changes, memory, and exact search.

    OMP_NUM_THREADS=1 python benchmarks/large_catalogue.py FOLDER

The first run makes the vectors and their index, and keeps them in FOLDER. The vectors are a
spectral factorisation of generated ratings, which takes seconds where training takes minutes.
Times are of the ranking function alone, on one core; `large_serving.py` times the whole service.
"""

import argparse
import gc
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import faiss
import numpy as np
import psutil
from scipy import sparse

from generate import generate
from harness import show
from siren_model.bundle.files import Bundle, read_bundle, write_bundle
from siren_model.data.history import NO_HISTORY
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import Request
from siren_model.ranking.steps import finish
from siren_model.search.index import Index, effort_for
from support.scorers import VectorScorer

K, USERS, HEAVY_FROM, ROUNDS = 20, 200, 200, 5
CHANGES_PER_SECOND, CHANGES_PER_UPDATE = 1_000, 10
REGIONS = ["DE", "FR", "GB", "US", "JP", "BR"]
FILTER = 'price < {} and "DE" in regions and not "Horror" in categories'
PASSED_BY_OTHERS = 0.7 * 0.9  # the share that passes the filter's last two terms


def factorise(items, width):
    """Item vectors, user vectors, and who rated what. The last column is for popularity."""
    columns = generate(8 * items, items // 8, items)
    pairs = (columns["user_id"], columns["item_id"])
    rated = sparse.csr_array((np.ones(len(pairs[0]), "f"), pairs), (items // 8, items))
    degrees, sizes = rated.sum(axis=0).clip(1), rated.sum(axis=1).clip(1)
    graph = (rated * sizes[:, None] ** -0.5 * degrees**-0.25).tocsr()
    basis = np.random.default_rng(0).standard_normal((len(sizes), width), "f")
    for _ in range(3):
        basis = np.linalg.qr(graph @ (graph.T @ basis))[0]
    vectors = unit(graph.T @ basis) * np.sqrt(np.log1p(degrees))[:, None]
    users = 6 * unit(rated @ vectors)
    return (
        np.column_stack([vectors, 0.5 * np.log(degrees)]),
        np.column_stack([users, np.ones(len(users), "f")]),
        rated,
    )


def unit(vectors):
    return vectors / np.sqrt(np.vecdot(vectors, vectors))[:, None].clip(1e-12)


def build(folder, items, width):
    vectors, users, rated = factorise(items, width)
    index = Index.build(vectors, users, efforts=effort_for(np.diff(rated.indptr).astype(float)))
    arrays = {"items": vectors, "users": users, "offsets": rated.indptr, "rated": rated.indices}
    arrays["spreads"] = index.spreads
    write_bundle(folder, Bundle({"probes": index.probes}, arrays, {"index": index.searcher}))


def fill(catalogue):
    """Ten attributes beside the categories. One of them differs for every item."""
    chance, size = np.random.default_rng(0), len(catalogue.positions)
    for start in range(0, size, 5_000):
        positions = np.arange(start, min(start + 5_000, size))
        draws = chance.random((len(positions), 10)).tolist()
        attributes = [
            {
                "price": 100 * a,
                "stock": int(50 * b),
                "weight": c,
                "on_sale": d < 0.2,
                "released": f"20{10 + int(15 * e)}-01-{10 + int(19 * f)}",
                "brand": f"brand {int(5_000 * g**3)}",
                "colour": f"colour {int(20 * h)}",
                "sku": f"sku-{position}",
                "regions": REGIONS[(i > 0.7) : 3 + int(3 * f)],
                "tags": [f"tag {int(1_000 * each)}" for each in (b, c, h)],
            }
            for position, (a, b, c, d, e, f, g, h, i, _) in zip(positions, draws, strict=True)
        ]
        categories = [["Horror" if row[9] < 0.1 else "Drama", f"{row[2]:.2f}"] for row in draws]
        catalogue.update(positions, categories=categories, attributes=attributes)


class Bench:
    def __init__(self, folder):
        manifest, self.arrays, searchers = read_bundle(folder)
        vectors, users = self.arrays["items"], self.arrays["users"]
        self.index = Index(
            vectors, searchers["index"], probes=manifest["probes"], spreads=self.arrays["spreads"]
        )
        self.scorer = VectorScorer(vectors, users, {"items": self.index})
        self.catalogue = Catalogue(self.scorer.positions)
        sizes, chance = np.diff(self.arrays["offsets"]), np.random.default_rng(1)
        self.typical = chance.choice(len(sizes), USERS, replace=False)
        self.heavy = chance.permutation(np.flatnonzero(sizes > HEAVY_FROM))[:USERS]

    def rated(self, user):
        return self.arrays["rated"][slice(*self.arrays["offsets"][user : user + 2])]

    def list_for(self, user, **options):
        history = replace(NO_HISTORY, blocked=self.rated(user))
        request = Request(ListOptions(k=K, **options), history, str(user))
        return rank(self.scorer, self.catalogue, [request])[0].positions

    def milliseconds(self, make_list, users):
        start = time.perf_counter()
        for user in users:
            make_list(user)
        return 1_000 * (time.perf_counter() - start) / len(users)

    def against_plain(self, make_list):
        """The median of several rounds: its time, and its ratio to an unfiltered list's."""
        rounds = [
            [self.milliseconds(each, self.typical) for each in (self.list_for, make_list)]
            for _ in range(ROUNDS)
        ]
        plain, other = np.array(rounds).T
        return np.median(other), np.median(other / plain)

    def recall(self, users, scores, allowed=None, **options):
        """Against brute force, by score, so that ties count as found."""
        found = 0
        for user, exact in zip(users, scores, strict=True):
            exact = exact.copy() if allowed is None else np.where(allowed, exact, -np.inf)
            exact[self.rated(user)] = -np.inf
            listed = self.list_for(user, **options)
            assert len(listed) == K
            assert np.isfinite(exact[listed]).all()
            found += np.count_nonzero(exact[listed] >= np.partition(exact, -K)[-K] - 1e-4)
        return found / K / len(users)

    def scores(self, users):
        return self.arrays["users"][users] @ self.arrays["items"].T


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def filters(bench, scores):
    for share in (0.5, 0.1, 0.01, 0.001):
        limit = 100 * share / PASSED_BY_OTHERS
        text, serials = FILTER.format(limit), count()
        allowed = finish(bench.catalogue.mask(ListOptions(filter=text).condition))
        recall = bench.recall(bench.typical, scores, allowed, filter=text)
        taken, ratio = bench.against_plain(
            lambda user, text=text: bench.list_for(user, filter=text)
        )

        def unseen(user, limit=limit, serials=serials):
            return bench.list_for(user, filter=FILTER.format(limit + 1e-9 * next(serials)))

        show(
            f"A filter that passes {allowed.mean():.1%}",
            f"{taken:.2f} ms, {ratio:.2f} times unfiltered, recall {recall:.3f}; "
            f"{bench.against_plain(unseen)[1]:.2f} times if its price is new in every request",
        )


def price_changes(bench):
    chance, text, catalogue = np.random.default_rng(2), FILTER.format(16), bench.catalogue
    due = time.perf_counter()

    def quiet(user):
        return bench.list_for(user, filter=text)

    def busy(user):
        nonlocal due
        if time.perf_counter() > due:
            due += CHANGES_PER_UPDATE / CHANGES_PER_SECOND
            items = chance.choice(len(catalogue.positions), CHANGES_PER_UPDATE, replace=False)
            catalogue.set_attribute("price", items, (100 * chance.random(len(items))).tolist())
        return quiet(user)

    ratios = []
    for _ in range(ROUNDS):
        before, due = bench.milliseconds(quiet, bench.typical), time.perf_counter()
        ratios.append(before / bench.milliseconds(busy, bench.typical))
    show("Filtered lists beside 1,000 price changes a second", f"{np.median(ratios):.0%} as fast")


def against_exact(bench, scores):
    flat = faiss.IndexFlatIP(bench.index.vectors.shape[1])
    flat.add(bench.index.vectors)
    users = bench.arrays["users"]
    exact = bench.milliseconds(lambda user: flat.search(users[[user]], K), bench.typical[:20])
    show("Exact search", f"{exact:.1f} ms")
    heavy = f"Users with over {HEAVY_FROM} ratings"
    for name, some in (("All users", bench.typical), (heavy, bench.heavy)):
        recall = bench.recall(some, scores if some is bench.typical else bench.scores(some))
        taken = np.median([bench.milliseconds(bench.list_for, some) for _ in range(ROUNDS)])
        show(name, f"{taken:.2f} ms, {exact / taken:.0f} times exact's rate, recall {recall:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="keeps the vectors and the index between runs")
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--build", action="store_true", help="stop once the index is built")
    args = parser.parse_args()
    folder = args.folder / f"{args.items}x{args.width}"
    if not folder.exists():
        build(folder, args.items, args.width)
    if args.build:
        return
    bench = Bench(folder)
    before = megabytes()
    fill(bench.catalogue)
    show("Memory for the attributes", f"{megabytes() - before:.0f} MB")
    scores = bench.scores(bench.typical)
    against_exact(bench, scores)
    filters(bench, scores)
    price_changes(bench)


if __name__ == "__main__":
    main()
