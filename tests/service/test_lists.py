"""Lists, on two workers. Writes go to one and reads to the other."""

import csv
import io
from contextlib import closing

import pytest

from siren_client import ApiError
from siren_service.api import shapes
from siren_service.serving import offline
from siren_service.serving.options import ServedOptions
from siren_service.settings import load_settings
from support.camps import ALL_ITEMS, ITEMS, ODD_IDS, share_of
from support.servers import wait_until
from support.service import ids, retrain, siren


def rate(site, item_ids, rating, user=None):
    user = user or site.user
    site.one.rate_many({"user_id": user, "item_id": i, "rating": rating} for i in item_ids)


def mean_rank(camp, item_ids):
    ranks = [rank for rank, item_id in enumerate(item_ids) if item_id in ITEMS[camp]]
    return sum(ranks) / len(ranks)


@pytest.fixture
def swap(site):
    """Call it to have both workers serve a newer model. The first model comes back afterwards."""

    def to_newer():
        version = retrain(force=True, **site.settings).version
        for worker in site.workers:
            worker.wait_for_model(version)
        return version

    yield to_newer
    site.http.post(f"/models/{site.version}/activate").raise_for_status()
    site.http.post("/models/release").raise_for_status()
    for worker in site.workers:
        worker.wait_for_model(site.version)


def test_a_known_user_gets_k_unrated_items_of_their_camp(site):
    answer = site.two.recommend("a-1", k=10)
    rated = {rating["item_id"] for rating in site.one.ratings("a-1")["ratings"]}
    scores = [item["score"] for item in answer["items"]]
    assert shapes.UserItems(**answer).source == "personal"
    assert (answer["user_id"], answer["model_version"]) == ("a-1", site.version)
    assert len(set(ids(answer)) - rated) == 10
    assert share_of("a", ids(answer)) >= 0.9
    assert scores == sorted(scores, reverse=True)


def test_an_id_never_seen_gets_the_trending_list(site):
    answer = site.two.recommend(site.user)
    assert (answer["source"], len(answer["items"])) == ("trending", 20)
    assert site.http.get("/users", params={"search": site.user}).json()["users"] == []


@pytest.mark.parametrize("liked", [[], ITEMS["a"][:5], ["new-item"]])
def test_a_rated_item_is_gone_from_the_other_workers_cached_list(site, liked):
    rate(site, liked, 5)
    site.two.recommend(site.user)
    first = ids(site.two.recommend(site.user))[0]
    rate(site, [first], 3)
    assert first not in ids(site.two.recommend(site.user))


def test_a_new_user_who_likes_one_camp_gets_that_camp(site):
    rate(site, ITEMS["b"][:5], 5)
    answer = site.two.recommend(site.user, k=10)
    assert answer["source"] == "personal"
    assert share_of("b", ids(answer)) == 1


@pytest.mark.parametrize("camp", "ab")
def test_a_camp_that_a_new_user_only_dislikes_falls(site, camp):
    rate(site, ITEMS[camp][:5], 1)
    assert share_of(camp, ids(site.two.recommend(site.user, k=10))) <= 0.1


def test_a_changed_or_deleted_rating_counts_at_once(site):
    rate(site, ITEMS["a"][:5], 5)
    liking = ids(site.two.recommend(site.user, k=100))
    rate(site, ITEMS["a"][:5], 1)
    disliking = ids(site.two.recommend(site.user, k=100))
    assert mean_rank("a", disliking) > mean_rank("a", liking) + 15
    site.one.delete_rating(site.user, "a0")
    assert "a0" in ids(site.two.recommend(site.user, k=100))


def test_three_pages_across_a_rating_and_a_swap_are_distinct(site, swap):
    shown = ids(site.one.recommend(site.user, k=10))
    swap()
    shown += ids(site.two.recommend(site.user, k=10, exclude=shown))
    rate(site, shown[:1], 5)
    shown += ids(site.one.recommend(site.user, k=10, exclude=shown))
    assert len(set(shown)) == 30


def test_excluding_the_top_five_gives_the_next_k_and_stores_nothing(site):
    best = ids(site.one.recommend("b-2", k=15))
    asked = {"k": 10, "exclude": [*best[:5], "new-unknown"]}
    assert ids(site.http.get("/users/b-2/recommendations", params=asked).json()) == best[5:]
    assert ids(site.two.recommend("b-2", **asked)) == best[5:]
    assert site.http.get("/items/new-unknown").status_code == 404


def test_an_unavailable_item_is_gone_from_every_list_and_after_a_rollback(site, swap):
    def every_list():
        answers = [
            site.two.recommend("a-2", k=60),
            site.two.trending(k=72),
            site.two.similar_items(neighbour, k=71),
            site.two.recommend_for([{"item_id": neighbour, "rating": 5}], k=71),
            site.two.rank("a-2", ALL_ITEMS),
            *site.two.recommend_many(["a-2"], k=40),
        ]
        return [top in ids(answer) for answer in answers]

    top, neighbour = ids(site.one.recommend("a-2", k=2))
    swap()
    assert all(every_list() + every_list())
    site.one.put_item(top, available=False)
    assert not any(every_list())
    active = site.http.post("/models/rollback").json()["active"]
    site.workers[1].wait_for_model(active)
    assert not any(every_list())
    site.one.put_item(top, available=True)
    assert all(every_list())


def test_a_deleted_item_stays_out_of_lists_when_rated_again(site):
    top = ids(site.two.recommend("a-3"))[0]
    site.one.delete_items([top])
    rate(site, [top], 5)
    assert top not in ids(site.two.recommend("a-3", k=100))


def test_a_category_of_three_gives_just_those_three(site):
    tagged = [*ids(site.one.recommend("a-4", k=100))[-2:], "new-unrated"]
    site.one.put_items({"item_id": i, "categories": ["rare", "other"]} for i in tagged)
    assert ids(site.two.recommend("a-4", category=["rare"])) == tagged
    assert set(ids(site.two.trending(category=["rare", "absent"]))) == set(tagged)
    assert ids(site.two.recommend("a-4", category=["absent"])) == []


def test_a_user_who_rated_everything_gets_what_is_left(site):
    rate(site, ALL_ITEMS - {"a1", "b1"}, 4)
    assert set(ids(site.two.recommend(site.user))) == {"a1", "b1"}
    rate(site, ["a1", "b1"], 4)
    assert ids(site.two.recommend(site.user)) == []
    rate(site, ["new-just-rated"], 2, user="new-other")
    assert ids(site.two.recommend(site.user)) == ["new-just-rated"]


def test_trending_follows_new_ratings_of_an_item_newer_than_the_model(site):
    site.two.trending(k=1)
    for n in range(100):  # an account with few ratings counts for little
        rate(site, ["new-hit"], 5, user=f"new-{n}")
        rate(site, ITEMS["a"][n % 27 :][:3], 3, user=f"new-{n}")
    assert wait_until(lambda: ids(site.two.trending(k=1)) == ["new-hit"], seconds=60)


def test_odd_ids_stay_distinct_on_every_route(site):
    for odd in ODD_IDS:
        answer = site.two.recommend(odd, k=100)
        assert (answer["user_id"], answer["source"]) == (odd, "personal")
        assert set(ODD_IDS) - set(ids(answer)) == {odd}
        assert site.one.put_item(odd, title=odd)["item_id"] == odd
        assert site.two.similar_items(odd)["source"] == "similar"
        assert site.two.audience(odd)["users"]
        assert site.two.similar_users(odd)["users"]
        site.one.rate(site.user, odd, 4)
        site.two.delete_rating(site.user, odd)
    assert [site.two.get_item(odd)["title"] for odd in ODD_IDS] == ODD_IDS
    assert site.http.get("/users/AC/DC/recommendations").json()["user_id"] == "AC/DC"


def test_an_id_that_is_a_word_of_a_route_reaches_its_own_route(site):
    rate(site, ["events", "ratings", "a/events"], 4)
    for item_id in ("events", "ratings", "a/events"):
        site.two.delete_rating(site.user, item_id)
    assert site.one.ratings(site.user)["ratings"] == []
    assert site.http.delete(f"/users/{site.user}/events?event=view").json() == {"deleted": 0}


def test_explanations_name_the_users_own_likes_with_titles(site):
    site.one.put_item("a0", title="<b>Zero</b>", categories=["x"])
    rate(site, ["a0", "a1"], 5)
    rate(site, ["b0"], 1)
    answer = site.two.recommend(site.user, k=5, explain=True, titles=True)
    shapes.UserItems(**answer)
    for item in answer["items"]:
        titles = {reason["item_id"]: reason["title"] for reason in item["because"]}
        shares = [reason["contribution"] for reason in item["because"]]
        assert titles == {"a0": "<b>Zero</b>", "a1": None}
        assert shares == sorted(shares, reverse=True)


def test_diversity_mixes_in_the_other_camp(site):
    plain, varied = (ids(site.two.recommend("a-5", k=10, diversity=d)) for d in (0, 0.9))
    assert varied[0] == plain[0]
    assert len(set(varied)) == 10
    assert share_of("a", varied) < share_of("a", plain)


def test_similar_items_and_users_are_of_the_same_camp(site):
    items, users = site.two.similar_items("b3", k=10), site.two.similar_users("b-3", k=10)
    assert "b3" not in ids(shapes.SimilarItems(**items).model_dump())
    assert share_of("b", ids(items)) == 1
    found = {user.user_id for user in shapes.SimilarUsers(**users).users}
    assert len(found - {"b-3"}) == 10
    assert all(user_id.startswith("b-") for user_id in found)


def test_an_items_audience_is_its_camp_and_has_not_rated_it(site):
    audience = shapes.Audience(**site.two.audience("b3", k=8)).users
    assert len(audience) == 8
    for user in audience:
        assert user.user_id.startswith("b-")
        assert "b3" not in {r["item_id"] for r in site.one.ratings(user.user_id)["ratings"]}


def test_a_visitor_gets_the_list_of_a_user_with_those_ratings(site):
    given = [
        {"item_id": r["item_id"], "rating": r["rating"]} for r in site.one.ratings("b-6")["ratings"]
    ]
    visitor = site.two.recommend_for([*given, {"item_id": "new-unknown", "rating": 5}])
    assert visitor["items"] == site.one.recommend("b-6")["items"]
    assert site.two.recommend_for([])["source"] == "trending"
    assert site.http.get("/items/new-unknown").status_code == 404


def test_candidates_are_ranked_in_the_order_of_the_users_list(site):
    whole = ids(site.one.recommend("a-7", k=100))
    rated = site.one.ratings("a-7")["ratings"][0]["item_id"]
    rate(site, ["new-fresh"], 5)
    given = ["new-fresh", whole[30], rated, whole[2], "new-unknown", whole[9], whole[2]]
    assert ids(site.two.rank("a-7", given)) == [whole[2], whole[9], whole[30], "new-fresh"]


def test_many_users_and_the_command_line_give_the_apis_lists(site, monkeypatch):
    users = [user["user_id"] for user in site.http.get("/users").json()["users"]]
    monkeypatch.setattr(offline, "USERS_PER_PROCESS", 1)
    monkeypatch.setattr(offline, "USERS_PER_QUERY", 10)
    written = siren("recommend", "--all", "--k", 9, "--k", 5, **site.settings).stdout
    rows = [
        (r["user_id"], r["item_id"], float(r["score"]))
        for r in csv.DictReader(io.StringIO(written))
    ]

    def from_the_api(client):
        answers = client.recommend_many(users, k=5, track=False)
        return [(a["user_id"], i["item_id"], i["score"]) for a in answers for i in a["items"]]

    # The command counts other tests' feedback at once, and the workers within seconds.
    assert wait_until(lambda: from_the_api(site.one) == from_the_api(site.two) == rows)
    together = site.two.recommend_many(users, k=5, track=False)
    assert together == [site.one.recommend(user, k=5, track=False) for user in users]
    with closing(offline.Offline(load_settings(**site.settings))) as command:
        from_processes = command.lists(None, ServedOptions(k=5, track=False))
        assert [answer.listing.item_ids for _, answer in from_processes] == list(map(ids, together))


def test_an_erased_user_is_gone_from_every_answer_and_after_a_rollback(site, swap):
    def traces():
        listed = (
            site.two.similar_users("a-1", k=1000)["users"]
            + site.two.audience("a29", k=1000)["users"]
        )
        return [
            sum(user["user_id"] == site.user for user in listed) > 0,
            site.two.recommend(site.user)["source"] == "personal",
            bool(site.two.ratings(site.user)["ratings"]),
        ]

    rate(site, ITEMS["a"][:10], 5)
    swap()
    swap()
    assert all(traces())
    site.one.erase_user(site.user)
    assert not any(traces())
    site.workers[1].wait_for_model(site.http.post("/models/rollback").json()["active"])
    assert not any(traces())
    rate(site, ["b0"], 5)  # the same id again is someone new
    assert traces() == [False, True, True]
    for file in (site.settings["home"] / "models").glob("*/*"):
        assert site.user.encode() not in file.read_bytes()


def test_what_does_not_exist_is_a_404(site):
    for call in (
        site.two.similar_items,
        site.two.audience,
        site.two.similar_users,
        site.two.erase_user,
    ):
        with pytest.raises(ApiError, match=r"404 there is no \w+ 'nobody'"):
            call("nobody")
