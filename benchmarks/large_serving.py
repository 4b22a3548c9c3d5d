"""Serve a million items from a model trained on generated ratings, against exact search."""

import shutil
import statistics
import time

import faiss
import numpy as np

from generate import generate, write
from harness import (
    KEY,
    cost_of,
    empty_store,
    fresh_path,
    latencies_at,
    megabytes,
    parser_for,
    peak_rate,
    sample_ids,
    show,
    spread,
)
from siren_model.bundle.files import write_bundle
from siren_model.bundle.model import Model
from siren_service.settings import load_settings
from support.service import Api, ids

ITEMS, USERS, RATINGS = 1_000_000, 125_000, 8_000_000
CHECKED_USERS, SECONDS, ROUNDS = 100, 6, 5
# Each category holds every nth item.
CATEGORIES = {"a tenth": 10, "a fiftieth": 50, "a two-hundredth": 200, "twenty-five items": 40_000}


def fill(folder):
    ratings = write(generate(RATINGS, USERS, ITEMS), folder / "ratings.csv")
    with (folder / "items.csv").open("w") as file:
        print("item_id,title,categories", file=file)
        for item in range(ITEMS):
            names = "|".join(name for name, n in CATEGORIES.items() if item % n == 0)
            print(f"{item},Item {item},{names}", file=file)
    show("`siren import`", cost_of("import", ratings, "--items", folder / "items.csv"))
    show("`siren train`", cost_of("train"))


def exact_home(folder, version):
    """A home in which the active bundle has a flat item index."""
    model = Model.load(load_settings().home / "models" / version)
    model.bundle.indexes["items"] = flat = faiss.IndexFlatIP(model.item_vectors.shape[1])
    flat.add(model.item_vectors)
    model.bundle.manifest["indexes"]["items"]["probes"] = 0
    write_bundle(folder / "exact" / "models" / version, model.bundle)
    return folder / "exact"


def lists_of(api, users):
    """For no filter and each category: the users' lists, and the median milliseconds."""
    found = {}
    for name in (None, *CATEGORIES):
        query = {"k": 20, "exclude": time.time(), "category": [name] if name else []}
        answers = [api.http.get(f"/users/{user}/recommendations", params=query) for user in users]
        milliseconds = 1000 * statistics.median(each.elapsed.total_seconds() for each in answers)
        found[name] = [set(ids(each.json())) for each in answers], milliseconds
    return found


def main():
    args = parser_for(__doc__, data=None).parse_args()
    with empty_store(args) as folder:
        if not args.prepared:
            fill(folder)
        with Api(api_key=KEY) as api:
            users, items = sample_ids(api)
            version = api.http.get("/health/ready").json()["model_version"]
            peak_rate(api.url, "fresh", users, items, SECONDS)
            rates, p99s = [], []
            for _ in range(ROUNDS):
                rates.append(peak_rate(api.url, "fresh", users, items, SECONDS))
                latencies = latencies_at(api.port, rates[-1] / 2, SECONDS, fresh_path(users))
                p99s.append(np.percentile(latencies, 99))
            rate = np.median(rates)
            checked = users[:: len(users) // CHECKED_USERS]
            ours = lists_of(api, checked)
        for workers in (1, 2):
            with Api(api_key=KEY, workers=workers) as api:
                peak_rate(api.url, "fresh", users, items, 2 * SECONDS)
                memory = sum(megabytes(each, "pss") for each in api.family())
            show(f"Memory of {workers} worker(s), counting shared pages once", f"{memory:,.0f} MB")
        with Api(api_key=KEY, home=exact_home(folder, version)) as api:
            exact_rate = peak_rate(api.url, "fresh", users, items, SECONDS)
            exact = lists_of(api, checked)
        shutil.rmtree(folder / "exact")
    show("Fresh lists", f"{rate:,.0f}/s, {rate / exact_rate:.1f} times exact's {exact_rate:.0f}/s")
    show("p99 at half the peak", f"{spread(p99s)} ms")
    for name, (lists, milliseconds) in ours.items():
        assert {len(each) for each in lists} == {20}
        recall = np.mean([len(a & b) for a, b in zip(lists, exact[name][0], strict=True)]) / 20
        show(f"Recall@20 in {name or 'all items'}", f"{recall:.3f}, in {milliseconds:.1f} ms")


if __name__ == "__main__":
    main()
