"""Serve a million items from a model trained on generated ratings, against exact search."""

import shutil
import statistics
import time

import faiss
import numpy as np
from sqlalchemy import select

from generate import generate, write
from harness import (
    ADMIN_KEY,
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
    timed,
)
from siren_model.bundle.files import write_bundle
from siren_model.bundle.model import Model
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.schema.feedback import users as users_table
from support.service import Api, ids

ITEMS, USERS, RATINGS = 1_000_000, 125_000, 8_000_000
CHECKED_USERS, SECONDS, ROUNDS = 100, 5, 3
HEAVY_RATINGS = 200
# Each category holds every nth item.
CATEGORIES = {"a tenth": 10, "a fiftieth": 50, "a two-hundredth": 200, "twenty-five items": 40_000}


def fill(folder):
    columns = generate(RATINGS, USERS, ITEMS)
    later = len(columns["rating"]) * 99 // 100
    ratings = write(columns, folder / "ratings.csv", slice(later))
    with (folder / "items.csv").open("w") as file:
        print("item_id,title,categories", file=file)
        for item in range(ITEMS):
            names = "|".join(name for name, n in CATEGORIES.items() if item % n == 0)
            print(f"{item},Item {item},{names}", file=file)
    show("`siren import`", cost_of("import", ratings, "--items", folder / "items.csv"))
    show("`siren train`", cost_of("train"))
    cost_of("import", write(columns, ratings, slice(later, None)))
    show("`siren train` after 1% more", cost_of("train"))


def swap_seconds(api):
    """From activating the other of the two models until the worker serves it."""
    registry = api.http.get("/models").json()
    versions = [run["version"] for run in registry["runs"] if run["has_bundle"]]
    other = next(version for version in versions if version != registry["active"])
    api.http.post(f"/models/{other}/activate").raise_for_status()
    return timed(api.wait_for_model, other)[1]


def heavy_users():
    query = select(users_table.c.id).where(users_table.c.writes > HEAVY_RATINGS)
    with open_database(load_settings()) as database, database.read() as connection:
        return connection.scalars(query.limit(CHECKED_USERS)).all()


def exact_home(folder, version):
    """A home in which the active bundle has a flat item index."""
    model = Model.load(load_settings().home / "models" / version)
    model.bundle.indexes["items"] = flat = faiss.IndexFlatIP(model.item_vectors.shape[1])
    flat.add(model.item_vectors)
    model.bundle.manifest["indexes"]["items"]["probes"] = 0
    write_bundle(folder / "exact" / "models" / version, model.bundle)
    return folder / "exact"


def lists_of(api, users):
    """For each kind of request: the users' lists, and the median milliseconds."""
    found, kinds = {}, {"all items": (users, []), "all items, long histories": (heavy_users(), [])}
    for name, (asking, category) in (
        kinds | {name: (users, [name]) for name in CATEGORIES}
    ).items():
        query = {"k": 20, "exclude": time.time(), "category": category}
        answers = [api.http.get(f"/users/{user}/recommendations", params=query) for user in asking]
        milliseconds = 1000 * statistics.median(each.elapsed.total_seconds() for each in answers)
        found[name] = [set(ids(each.json())) for each in answers], milliseconds
    return found


def main():
    args = parser_for(__doc__, data=None).parse_args()
    with empty_store(args) as folder:
        if not args.prepared:
            fill(folder)
        with Api(api_key=KEY, admin_key=ADMIN_KEY) as api:
            users, items = sample_ids(api)
            show("A swap", f"{spread([swap_seconds(api) for _ in range(4)])} s")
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
        show(f"Recall@20 in {name}", f"{recall:.3f}, in {milliseconds:.1f} ms")


if __name__ == "__main__":
    main()
