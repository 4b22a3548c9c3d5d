"""The next item, replays and events, through the commands that users run.

    python benchmarks/next_item.py DATA [ROW...] [--sasrec]

DATA holds the folders that docs/accuracy.md names. Lists come from `siren import`, `siren train`
and `siren recommend --all` on SQLite, and replays from `siren evaluate`.
"""

import argparse
import csv
import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from harness import show, timed
from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.evaluation.protocol import Protocol
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import Request
from siren_model.ranking.scorer import Scorer
from siren_service.files.loading import load_ratings

DESKDROP = ("--event", "follow=bookmark", "--event", "comment created=like")
SASREC_TIMES = 5  # our whole `siren train`
GENRES, DRAWS, FILMS, LEAST_RATINGS = 10, 20, 5, 10


def siren(*arguments):
    command = [sys.executable, "-m", "siren_service", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def lists_of_all(*options):
    lists = defaultdict(list)
    for row in csv.DictReader(io.StringIO(siren("recommend", "--all", "--k", 10, *options))):
        lists[row["user_id"]].append(row["item_id"])
    return lists


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file))


def held_out(args, name, target, items=(), options=(), sasrec=None):
    files = [args.data / name / f"{part}.csv.gz" for part in ("train", "test")]
    siren("import", files[0], *items)
    _, seconds = timed(siren, "train")
    train, test = load_ratings([[file] for file in files], argparse.Namespace())
    protocol, lists = Protocol(train, test, [10]), lists_of_all(*options)
    # A user whom the store does not have gets the trending list.
    stranger = siren("recommend", "--user", "no one", "--k", 10).splitlines()[1:]
    trending = [row[1] for row in csv.reader(stranger)]
    codes = defaultdict(lambda: -1, {item: code for code, item in enumerate(train.item_ids)})
    listed = np.array([[codes[i] for i in lists.get(user, trending)] for user in test.user_ids])
    label = f"{name}{' with titles' if items else ''}, nDCG@10"
    show(label, f"{protocol.score('', listed)[0].ndcg:.4f}", target, f"trained in {seconds:.0f} s")
    if sasrec and args.sasrec:
        import peers
        from sasrec import fit

        scores, epochs = fit(train, SASREC_TIMES * seconds, **sasrec)
        ndcg = protocol.score("", peers.top_items(scores, train, protocol.train_users, 10))[0].ndcg
        show(
            f"{name}, SASRec",
            f"{ndcg:.4f}",
            "lower",
            f"{SASREC_TIMES * seconds:.0f} s, {epochs} epochs",
        )


def replay(name, target, *arguments):
    report = json.loads(siren("evaluate", "--replay", "--json", "--train", *arguments))
    versus, new = (
        report["replay"][key] for key in ("against_trending", "new_items_against_chance")
    )
    ratio, margin = (versus[key] / versus["other_ndcg"] for key in ("ndcg", "difference_error"))
    beside = f"{versus['ndcg']:.4f} against {versus['other_ndcg']:.4f}"
    seconds = report["splits"][0]["train_seconds"]
    show(
        f"{name}, replay, times live trending",
        f"{ratio:.3f} ± {1.96 * margin:.3f}",
        target,
        beside,
        f"{seconds:.0f} s",
    )
    if new:
        beside = f"{new['ndcg']:.4f} against {new['other_ndcg']:.4f}"
        show(
            f"{name}, items never trained on, times chance",
            f"{new['ndcg'] / new['other_ndcg']:.1f}",
            "",
            beside,
        )


def only_views(args):
    views = [
        row
        for row in rows_of(args.data / "deskdrop/interactions.csv.gz")
        if row["eventType"] == "VIEW"
    ]
    path, seen = Path(os.environ["SIREN_HOME"]) / "views.csv", defaultdict(set)
    with path.open("w") as file:
        csv.writer(file).writerows([views[0].keys(), *(row.values() for row in views)])
    for row in views:
        seen[row["personId"]].add(row["contentId"])
    siren("import", path)
    siren("train")
    viewed = np.mean([len(seen[user] & set(items)) for user, items in lists_of_all().items()])
    show("deskdrop's views alone, already viewed in the top 10", f"{viewed:.2f}", "1 at most")


def genres(args, with_items):
    """A visitor rates five films of one genre. How much of their top ten is in that genre?"""
    folder = args.data / "ml-latest-small"
    siren(
        "import",
        folder / "ratings.csv",
        *(("--items", folder / "movies.csv") if with_items else ()),
    )
    siren("train")
    (bundle,) = (Path(os.environ["SIREN_HOME"]) / "models").iterdir()
    shares = genre_shares(Model.load(bundle), rows_of(folder / "movies.csv"))
    figures = ", ".join(f"{share:.0%} at {stars}" for stars, share in shares.items())
    show(
        f"The genre test, {'with' if with_items else 'without'} the catalogue",
        figures,
        "55% at 5, 12% at 2",
    )


def genre_shares(model, films):
    scorer, members = Scorer(model), defaultdict(list)
    for film in films:
        for genre in film["genres"].split("|"):
            members[genre].append(film["movieId"])
    positions = {genre: scorer.positions.find(ids) for genre, ids in members.items()}
    counts = model.bundle.arrays["item_edges"]
    known = {genre: own[counts[own] >= LEAST_RATINGS] for genre, own in positions.items()}
    chosen = (
        "Horror",
        "Animation",
        "Sci-Fi",
        "Romance",
        "Western",
        "Musical",
        "War",
        "Crime",
        "Children",
        "Documentary",
    )
    catalogue, shares = Catalogue(scorer.positions), {}
    now = np.full(FILMS, model.bundle.manifest["present"])
    for stars in (5, 4, 3, 2.5, 2, 1):
        random, found = np.random.default_rng(0), []
        for genre in chosen[:GENRES]:
            draws = (random.choice(known[genre], FILMS, replace=False) for _ in range(DRAWS))
            histories = [
                History.of(draw, np.full(FILMS, stars), now, model.scale) for draw in draws
            ]
            lists = rank(
                scorer, catalogue, [Request(ListOptions(k=10), each) for each in histories]
            )
            found += [np.isin(each.positions, positions[genre]).mean() for each in lists]
        shares[stars] = np.mean(found)
    return shares


def rows(args):
    data, beauty = args.data, args.data / "amazon-beauty"
    titles = ("--items", beauty / "items.csv")
    return {
        "ml-1m-order": lambda: held_out(
            args, "ml-1m-order", "0.186", sasrec={"length": 200, "dropout": 0.1}
        ),
        "beauty": lambda: held_out(
            args, "amazon-beauty", "0.061", sasrec={"length": 50, "dropout": 0.5}
        ),
        "beauty-titles": lambda: held_out(args, "amazon-beauty", "0.066", titles),
        "taobao": lambda: held_out(
            args, "taobao", "0.163", options=("--without-event", "purchase")
        ),
        "online-retail": lambda: held_out(args, "online-retail", "0.39"),
        "views": lambda: only_views(args),
        "beauty-replay": lambda: replay(
            "amazon-beauty", "1.35", beauty / "train.csv.gz", beauty / "test.csv.gz", *titles
        ),
        "movietweetings-replay": lambda: replay(
            "movietweetings", "1.10", data / "movietweetings/ratings.dat"
        ),
        "deskdrop-replay": lambda: replay(
            "deskdrop",
            "1.04",
            data / "deskdrop/interactions.csv.gz",
            "--items",
            data / "deskdrop/titles.csv",
            *DESKDROP,
        ),
        "small-replay": lambda: replay(
            "ml-latest-small", "1", data / "ml-latest-small/ratings.csv"
        ),
        "genres": lambda: genres(args, with_items=True),
        "genres-no-catalogue": lambda: genres(args, with_items=False),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"of {', '.join(rows(argparse.Namespace(data=Path())))}",
    )
    parser.add_argument(
        "--sasrec", action="store_true", help="also train SASRec, for five times as long"
    )
    args = parser.parse_args()
    known = rows(args)
    if unknown := set(args.rows) - set(known):
        parser.error(f"no row is named {min(unknown)}")
    for name in [name for name in os.environ if name.startswith("SIREN_")]:
        del os.environ[name]
    print("| With default settings | Measured | Target | Beside |\n|---|---|---|---|")
    for name in args.rows or known:
        with tempfile.TemporaryDirectory() as os.environ["SIREN_HOME"]:
            known[name]()


if __name__ == "__main__":
    main()
