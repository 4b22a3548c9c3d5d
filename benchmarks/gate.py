"""The gate on real data: retrains on a growing store, then a model of shuffled ratings."""

import json
from collections import Counter

import duckdb
import numpy as np
from sqlalchemy import text

from generate import write
from harness import empty_store, parser_for, show
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from support.service import siren

NAMES = ("user_id", "item_id", "rating", "timestamp")
# The files, and the share of their ratings that the first model learns.
GROWING = {
    "movietweetings": ("movietweetings/past.csv", 0.2),
    "ml-latest-small": ("ml-latest-small/ratings.csv", 0.2),
    "ml-1m": ("ml-1m/fold*.csv", 0.5),
}


def read(path):
    """Oldest first, or in random order if undated."""
    table = duckdb.read_csv(str(path), all_varchar=True).fetchnumpy()
    columns = dict(zip(NAMES, table.values(), strict=False))
    times = columns.get("timestamp", np.random.default_rng(0).random(len(columns["rating"])))
    order = np.argsort(times.astype(float), kind="stable")
    return {name: column[order] for name, column in columns.items()}


def retrain():
    siren("train", check=False)
    return json.loads(siren("models", "list", "--json").stdout)["runs"][0]


def grow(name, columns, first_share, file, retrains):
    ends = np.linspace(first_share, 1, retrains + 1) * len(columns["rating"])
    values, runs = columns["rating"].astype(float), []
    siren("scale", f"{values.min()}:{values.max()}")  # half stars came late to MovieLens
    for start, end in zip([0, *ends], ends, strict=False):
        siren("import", write(columns, file, slice(int(start), int(end))))
        runs.append(retrain())
    outcomes = Counter(run["outcome"] for run in runs[1:])
    show(name, dict(outcomes), *(run["reason"] for run in runs if run["outcome"] != "published"))


def shuffle(columns, file):
    with open_database(load_settings()) as database, database.write() as connection:
        connection.execute(text("DELETE FROM ratings"))
    items = np.random.default_rng(0).permutation(columns["item_id"])
    siren("import", write(columns | {"item_id": items}, file))
    run = retrain()
    show("ml-1m with its item column shuffled", run["outcome"], run["reason"])


def main():
    parser = parser_for(__doc__, data=f"a folder that holds {', '.join(GROWING)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="just these data sets")
    parser.add_argument("--retrains", type=int, default=20)
    args = parser.parse_args()
    for name in args.names or GROWING:
        path, first_share = GROWING[name]
        with empty_store(args) as folder:
            columns = read(args.data / path)
            grow(name, columns, first_share, folder / "ratings.csv", args.retrains)
            if name == "ml-1m":
                shuffle(columns, folder / "ratings.csv")


if __name__ == "__main__":
    main()
