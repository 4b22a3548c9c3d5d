import csv
import time
from collections import Counter

from siren_service.cli import main


def generated(folder, *options):
    assert main(["sample", str(folder), *options]) == 0
    return [
        list(csv.DictReader((folder / name).read_text().splitlines()))
        for name in ("items.csv", "ratings.csv")
    ]


def test_the_sample_is_labelled_recent_and_has_real_dislikes(tmp_path):
    items, ratings = generated(tmp_path)
    assert all(item["categories"].endswith("|Generated sample") for item in items)
    assert len({item["title"] for item in items}) == len(items) == 400
    assert {rating["item_id"] for rating in ratings} == {item["item_id"] for item in items}
    assert {rating["user_id"] for rating in ratings} == set(map(str, range(1, 801)))
    assert 0.1 < sum(int(rating["rating"]) <= 2 for rating in ratings) / len(ratings) < 0.3
    assert 0 <= time.time() - int(ratings[-1]["timestamp"]) < 86_400


def test_the_shop_has_events_that_import_as_they_are(tmp_path, capsys):
    assert main(["sample", str(tmp_path), "--shop"]) == 0
    command = capsys.readouterr().out.partition("with: siren ")[2].split()
    assert not (tmp_path / "ratings.csv").exists()
    events = list(csv.DictReader((tmp_path / "events.csv").read_text().splitlines()))
    kinds = Counter(event["event"] for event in events)
    assert kinds["view"] > kinds["cart"] > kinds["purchase"] > kinds["return"] > 100
    bought = Counter((e["user_id"], e["item_id"]) for e in events if e["event"] == "purchase")
    assert len(bought) < 0.9 * bought.total(), "people buy again"
    assert main([*command, "--dry-run"]) == 0
    said = capsys.readouterr().out
    assert f"{kinds['return']} returns" in said
    assert "price is an attribute: number" in said
    assert "added is an attribute: date" in said


def test_the_seed_decides_everything_but_the_clock(tmp_path):
    def timeless(name, seed):
        items, ratings = generated(tmp_path / name, "--seed", seed)
        return items, [rating | {"timestamp": None} for rating in ratings]

    assert timeless("first", "1") == timeless("again", "1") != timeless("other", "2")


def test_the_sample_never_overwrites_a_file(tmp_path, capsys):
    (tmp_path / "ratings.csv").write_text("mine")
    assert main(["sample", str(tmp_path)]) == 1
    assert "ratings.csv exists already" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
