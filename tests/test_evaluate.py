import csv
import json
import math
from collections import defaultdict
from statistics import fmean

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from siren_model import fitting
from siren_model.data.scale import Scale
from siren_model.evaluation.outcomes import disliked_rows
from siren_model.evaluation.protocol import Protocol
from siren_model.training import train
from siren_service.cli import main
from support.synthetic import any_rows, camp_rows, interactions_of, ratings_of

QUICK = ["--set", "paper.epochs=20", "--set", "paper.dimension=8"]


def plain_scores(lists, test_rows, k):
    """The definitions, one user at a time."""
    held_out = defaultdict(dict)
    for user, item, rating in test_rows:
        held_out[str(user)][str(item)] = rating
    per_user = []
    for user, ratings in held_out.items():
        if relevant := sum(rating > 3.5 for rating in ratings.values()):
            top = [ratings.get(item, 3) for item in lists.get(user, [])[:k]]
            gains = [1 / math.log2(rank + 2) for rank, rating in enumerate(top) if rating > 3.5]
            ideal = sum(1 / math.log2(rank + 2) for rank in range(min(k, relevant)))
            dislikes = sum(rating < 2.5 for rating in top)
            per_user.append(
                (len(gains) / k, len(gains) / relevant, sum(gains) / ideal, dislikes / k)
            )
    means = map(fmean, zip(*per_user, strict=True))
    names = "precision", "recall", "ndcg", "dislike_rate"
    return dict(zip(names, means, strict=True)) | {"users": len(per_user)}


def by_user(rows):
    lists = defaultdict(list)
    for user, item, _ in rows:
        lists[user].append(item)
    return lists


@pytest.fixture
def write(tmp_path):
    def write(name, rows):
        header = ("user_id", "item_id", "rating", "timestamp")[: len(rows[0])]
        (tmp_path / name).write_text("".join(",".join(map(str, r)) + "\n" for r in [header, *rows]))
        return str(tmp_path / name)

    return write


@pytest.fixture
def evaluate(capsys, monkeypatch):
    """Runs the command with the trainer in this process, which saves importing torch again."""
    monkeypatch.setattr(fitting, "train_in_child", train)
    monkeypatch.setenv("SIREN_RECIPE", "paper")

    def evaluate(*arguments):
        capsys.readouterr()
        assert main(["evaluate", *QUICK, *arguments]) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return evaluate


@given(any_rows(), any_rows(users=8, items=10), st.integers(1, 12))
def test_scores_follow_their_definitions_with_unseen_ids_and_repeated_pairs(past, future, k):
    assume(ratings_of(future).liked.any())
    protocol = Protocol(ratings_of(past), ratings_of(future), [k, 12])
    lists = protocol.lists(None)
    score = protocol.score("trending", lists.items)[0]
    expected = plain_scores(by_user(protocol.rows(lists)), future, k)
    assert {name: getattr(score, name) for name in expected} == pytest.approx(expected)


def test_groups_go_by_training_ratings_and_coverage_by_training_items():
    past = [(count, item, 5) for count in (19, 20, 49, 50) for item in range(count)]
    future = [(user, "new", 5) for user in (0, 19, 20, 49, 50)]
    protocol = Protocol(ratings_of(past), ratings_of(future), [1])
    scores = protocol.score("trending", protocol.lists(None).items)
    assert {score.group: (score.users, score.coverage) for score in scores} == {
        "all": (5, 4 / 50),
        "0-19": (2, 2 / 50),
        "20-49": (2, 2 / 50),
        "50+": (1, 0),
    }


@pytest.mark.parametrize(
    ("scale", "low", "not_low"),
    [(Scale(1, 5, 3.5), 2, 3), (Scale(0.5, 5, 3.5), 2, 2.5), (Scale(0, 1, 0), 0, 1)],
)
def test_the_dislike_rate_counts_the_bottom_of_any_scale(scale, low, not_low):
    ratings = ratings_of([("u", "a", low), ("u", "b", not_low)], scale)
    assert disliked_rows(ratings, None).tolist() == [True, False]


def test_fixed_files_need_no_store_and_the_report_matches_the_lists(write, tmp_path, home, capsys):
    rows, output = camp_rows(), tmp_path / "lists.csv"
    future = [*rows[::3], ("stranger", 0, 5), ("critic", 1, 1), (0, "unseen", 5)]
    files = ["--train", write("a.csv", rows[1::3]), "--train", write("b.csv", rows[2::3])]
    files += ["--test", write("test.csv", future), "--recommendations", str(output)]

    assert main(["evaluate", "--recipe", "paper", *QUICK, *files, "--k", "5", "8", "--json"]) == 0

    report = json.loads(capsys.readouterr().out)
    header, *listed = csv.reader(output.read_text().splitlines())
    lists = by_user(listed)
    assert header == ["user_id", "item_id", "score"]
    assert {user: len(top) for user, top in lists.items()} == {str(row[0]): 8 for row in future}
    expected = plain_scores(lists, future, 5)
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    overall = {(s["method"], s["k"]): s["ndcg"] for s in report["scores"] if s["group"] == "all"}
    assert overall["paper", 8] > overall["popular", 8]
    assert not home.exists()


def test_cross_validation_reports_the_mean_of_its_folds(evaluate, write):
    rows = camp_rows()
    report = evaluate("--train", write("all.csv", rows), "--folds", "3", "--json")
    assert len(report["splits"]) == 3
    assert sum(fold["test_ratings"] for fold in report["splits"]) == len(rows)
    assert report["ndcg"] == pytest.approx(fmean(fold["ndcg"] for fold in report["splits"]))


def test_dated_ratings_are_replayed_unless_a_split_is_named(evaluate, write):
    file = write("all.csv", [(*row, 1_600_000_000 + 99 * row[1]) for row in camp_rows()])
    replayed = evaluate("--train", file, "--json")
    by_time = evaluate("--train", file, "--json", "--split", "time")
    at_random = evaluate("--train", file, "--json", "--split", "random", "--test-share", "0.3")
    assert replayed["tested_on"] == "a replay of the newest 10%"
    assert replayed["ndcg"] == replayed["replay"]["against_trending"]["ndcg"]
    assert (by_time["tested_on"], at_random["tested_on"]) == ("the newest 20%", "a random 30%")
    # The newest ratings are of items that nobody had rated before.
    assert by_time["ndcg"] < at_random["ndcg"] / 3
    assert "live trending at its best half-life" in evaluate("--train", file, "--replay")


def test_a_test_set_from_the_midst_of_the_histories_turns_order_off():
    past = ratings_of([("u", "a", 5, 10), ("u", "b", 5, 30)])
    assert math.isnan(Protocol(past, ratings_of([("u", "c", 5, 20)]), [1]).train.times[0])
    assert Protocol(past, ratings_of([("u", "c", 5, 40)]), [1]).train is past


@pytest.mark.parametrize(
    ("future", "goal", "relevant"),
    [
        ("view:new view:seen purchase:bought purchase:other cart:third", None, 2),
        ("view:new view:seen purchase:bought cart:third", "cart", 1),
        ("view:new view:seen", None, 1),
    ],
)
def test_hits_are_the_strongest_events_and_never_a_second_look(future, goal, relevant):
    past = interactions_of([("u", "seen", "view"), ("u", "bought", "purchase")])
    rows = [("u", *reversed(event.split(":"))) for event in future.split()]
    assert Protocol(past, interactions_of(rows), [5], goal=goal).relevant.tolist() == [relevant]


def test_stored_ratings_score_the_same_as_their_file(evaluate, write):
    file = write("all.csv", camp_rows())
    assert main(["import", file]) == 0
    assert evaluate("--json")["scores"] == evaluate("--json", "--train", file)["scores"]


def test_the_table_shows_each_cut_off_group_and_method(evaluate, write):
    table = evaluate("--train", write("all.csv", camp_rows()), "--k", "3", "--k", "7")
    lines = [line.split() for line in table.splitlines()]
    assert [line for line in lines if line[:1] == ["Top"]] == [["Top", "3"], ["Top", "7"]]
    methods = [line[-7] for line in lines[4:10]]
    assert methods == ["paper", "popular", "trending"] * 2
    assert (lines[4][0], lines[7][0]) == ("all", "0-19")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "the store has no ratings"),
        ("--test all.csv", "--test needs --train"),
        ("--train all.csv --test all.csv --folds 2", "do not apply"),
        ("--train all.csv --test dislikes.csv", "test rows is a like"),
        ("--train dislikes.csv --test all.csv", "ratings is a like"),
        ("--train all.csv --test all.csv", "a training rating too"),
        ("--train all.csv --folds 1", "at least 2"),
        ("--train all.csv --folds 9", "too few"),
        ("--train all.csv --folds 2 --recommendations out.csv", "one test set"),
        ("--train all.csv --split time", "needs timestamps"),
        ("--train all.csv --replay", "needs timestamps"),
        ("--train all.csv --replay --folds 2", "its own split"),
        ("--train all.csv --without-event bought", "not a kind of event"),
        ("--train all.csv --test-share 1", "between 0 and 1"),
        ("--train all.csv --k 0", "--k must be"),
        ("--train all.csv --set speed=9", "no setting is named 'speed'"),
        ("--train all.csv --test all.csv --recommendations absent/out.csv", "absent/out.csv"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(
    arguments, message, write, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(fitting, "train_in_child", train)
    monkeypatch.chdir(tmp_path)
    write("all.csv", [("a", "x", 5), ("a", "y", 1), ("b", "x", 4)])
    write("dislikes.csv", [("a", "z", 1), ("b", "z", 2)])
    assert main(["evaluate", "--scale", "1:5", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
