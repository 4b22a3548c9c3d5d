"""Makes files.zip and answers.json. They were made by commit 4a2f916, and must stay as they are.

Run it from a checkout of that commit: PYTHONPATH=tests python make.py FOLDER
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import siren_model
from support.servers import Postgres, require
from support.service import Api, siren

USERS, ITEMS = 150, 120  # of the sample, to keep the files small
OPTIONS = "live.dimension=16 live.filter_rank=8 paper.dimension=8 paper.epochs=12"
ASKED = [str(number) for number in range(2, 14)]
VISITOR = {"3": 5, "8": 5, "21": 1}


def cut_sample(folder):
    """The sample's first users and items. Returns the ratings."""
    siren("sample", folder)
    for name in ("items.csv", "ratings.csv"):
        rows = list(csv.DictReader((folder / name).read_text().splitlines()))
        rows = [r for r in rows if int(r["item_id"]) <= ITEMS and int(r.get("user_id", 0)) <= USERS]
        with (folder / name).open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return rows


def item_ids(answer):
    return [item["item_id"] for item in answer["items"]]


def make_site(sample, **settings):
    """A store with a `paper` model, a newer `live` model, and some changes made since."""
    siren("import", sample / "ratings.csv", "--items", sample / "items.csv", **settings)
    for recipe in ("paper", "live"):
        siren("train", "--override-gate", recipe=recipe, options=OPTIONS, **settings)
    with Api(**settings) as api:
        client = api.client
        client.erase_user("1")
        client.rate_many({"user_id": "new", "item_id": i, "rating": r} for i, r in VISITOR.items())
        client.put_item("5", title="Sold out", categories=["Old"], available=False)
        client.delete_items(["6"])
        runs = api.http.get("/models").json()["runs"]
        answers = {
            "versions": {run["recipe"]: run["version"] for run in runs},
            "overview": {
                name: api.http.get("/overview").json()[name]
                for name in ("users", "items", "ratings", "scale")
            },
            "ratings": {user: client.ratings(user)["ratings"] for user in (ASKED[0], "new")},
            "items": [client.get_item(item) for item in ("4", "5")],
            "similar": {item: item_ids(client.similar_items(item, k=5)) for item in VISITOR},
            "live": {user: item_ids(client.recommend(user, k=10)) for user in (*ASKED, "new")},
        }
        api.http.post("/models/rollback")
        api.wait_for_model(answers["versions"]["paper"])
        answers["paper"] = {user: item_ids(client.recommend(user, k=10)) for user in ASKED}
        api.http.post(f"/models/{answers['versions']['live']}/activate")
    return answers


def make_notebook_model(ratings, recipe, folder):
    frame = {name: [row[name] for row in ratings] for name in ratings[0]}
    model = siren_model.fit(frame, recipe=recipe, options=OPTIONS.split(), progress=False)
    model.save(folder)
    return {
        "users": {user: [item for item, _ in model.recommend(user, 10)] for user in ASKED},
        "similar": {item: [each for each, _ in model.similar_items(item, 5)] for item in VISITOR},
    }


def main(target):
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        sample, made = Path(scratch, "sample"), Path(scratch, "made")
        ratings, url = cut_sample(sample), postgres.new_database()
        answers = {
            "sqlite": make_site(sample, home=made / "sqlite"),
            "postgres": make_site(sample, home=made / "postgres", database_url=url),
        }
        dump = [require("pg_dump"), "--no-owner", "--file", made / "postgres/dump.sql", url]
        subprocess.run(dump, check=True)
        for recipe in ("live", "paper"):
            answers[recipe] = make_notebook_model(ratings, recipe, made / f"notebook-{recipe}")
        shutil.make_archive(target / "files", "zip", made)
    lines = (f'"{name}": {json.dumps(each)}' for name, each in answers.items())
    (target / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
