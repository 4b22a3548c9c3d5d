import json
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

import siren_model
from siren_model.bundle.files import write_bundle
from siren_model.errors import BundleError, InputError
from siren_model.notebook import fitting
from support.camps import ALL_ITEMS, ITEMS, camp_ratings, share_of


def names(scored):
    return [item_id for item_id, _ in scored]


def items_frame():
    """Item `a7` costs 7. `a0` is off sale."""
    rows = [
        {
            "item_id": item_id,
            "title": f"Title of {item_id}",
            "genres": f"camp {camp}|{'odd' if n % 2 else 'even'}",
            "price": n,
            "brand": None if n == 1 else "xyz"[n % 3],
            "regions": ["DE", "FR"][: n % 3],
            "released": pd.Timestamp("2020-01-01") + pd.Timedelta(days=n),
            "available": item_id != "a0",
        }
        for camp in "ab"
        for n, item_id in enumerate(ITEMS[camp])
    ]
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    bought = [{"item_id": f"a{n}", "event": "order", "count": 2} for n in range(1, 6)]
    events = [*bought, {"item_id": "a6", "event": "hide"}, {"item_id": "a7", "event": "view"}]
    frame = pd.DataFrame(camp_ratings() + [{"user_id": "shopper", **each} for each in events])
    frame = frame.rename(columns={"user_id": "who"})
    frame["timestamp"] = pd.Timestamp("2020-01-01", tz="Europe/Paris")
    recommender = siren_model.fit(
        frame, user="who", event_kinds={"order": "purchase"}, items=items_frame(), progress=False
    )
    recommender.save(folder := tmp_path_factory.mktemp("model"))
    return recommender, folder


@pytest.fixture
def read(monkeypatch):
    """Gives what `fit` would train on."""
    monkeypatch.setattr(fitting, "fit_ratings", lambda rows, *_, **__: rows)
    monkeypatch.setattr(fitting, "Recommender", lambda rows, *_: rows)
    return siren_model.fit


def test_a_fitted_frame_recommends_and_survives_saving(fitted):
    recommender, folder = fitted
    rated = {r["item_id"]: r["rating"] for r in camp_ratings() if r["user_id"] == "b-1"}
    best = recommender.recommend("b-1", 10)
    assert share_of("b", names(best)) == 1
    assert not set(names(best)) & set(rated)
    assert siren_model.load(folder).recommend("b-1", 10) == best
    assert share_of("b", names(recommender.recommend_for(rated, 10))) == 1
    assert recommender.recommend_many(["b-1", "a-1"], 10)["b-1"] == best
    assert recommender.recommend("b-1", 9, exclude=names(best)[:1]) == best[1:]
    assert recommender.recommend("b-1", 9, exclude=names(best)[0]) == best[1:]
    assert share_of("a", names(recommender.similar_items("a1", 5))) == 1
    assert set(names(recommender.recommend("stranger", 5000))) == ALL_ITEMS - {"a0"}


def test_events_attributes_titles_and_reasons_survive_saving(fitted):
    for recommender in (fitted[0], siren_model.load(fitted[1])):
        again = recommender.recommend("shopper", with_event="order")
        assert set(names(again)) == {"a1", "a2", "a3", "a4", "a5"}
        others = recommender.recommend("shopper", 100, without_event="any")
        assert set(names(others)) == ALL_ITEMS - set(ITEMS["a"][:8])
        assert "a6" not in names(recommender.recommend("shopper", 100))

        wanted = 'price < 9 and "DE" in regions and released > "2020-01-03" and brand != "z"'
        listed = recommender.recommend(
            "shopper", filter=wanted, category="camp a", titles=True, explain=True
        )
        assert {each.item_id: each.title for each in listed} == {
            "a4": "Title of a4",
            "a7": "Title of a7",
        }
        assert listed[0].categories[0] == "camp a"
        assert "order" in {reason.kind for each in listed for reason in each.because}


def test_every_list_takes_the_rules(fitted):
    recommender = fitted[0]
    rules = {
        "filter": "price >= 10",
        "max_per": {"brand": 1},
        "pins": [{"item_id": "b12", "position": 2}],
    }
    for listed in (
        recommender.recommend("shopper", **rules),
        recommender.recommend_for(events=[("a1", "view"), ("unknown", "cart")], **rules),
        recommender.rank("shopper", ALL_ITEMS, **rules),
        recommender.similar_items("a1", user_id="shopper", **rules),
        recommender.trending(**rules),
    ):
        numbers = [int(item_id[1:]) for item_id in names(listed)]
        assert names(listed)[1] == "b12"
        assert min(numbers) >= 10
        assert sorted(number % 3 for number in numbers) == [0, 1, 2]


def test_a_later_frame_of_items_replaces_the_first(fitted, tmp_path):
    later = {"item_id": ["a1", "fresh"], "price": [99, 98], "day": [None, date(2024, 1, 1)]}
    fitted[0].with_items(later).save(tmp_path)
    loaded = siren_model.load(tmp_path)
    assert set(names(loaded.trending(filter="price > 50"))) == {"a1", "fresh"}
    assert names(loaded.recommend("a-1", filter='day == "2024-01-01"')) == ["fresh"]
    assert not fitted[0].trending(filter="price > 50")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"filter": "prize < 3"}, "filter: at character 1: there is no attribute 'prize'"),
        ({"filter": "price <"}, "filter: at character 8"),
        ({"with_event": "buy"}, "'buy' is not a kind of event"),
        ({"limit": 3}, "limit: there is no such option"),
        ({"placement": "home"}, "only the service"),
        ({"k": 0}, "at least 1"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(fitted, options, cause):
    with pytest.raises(InputError, match=cause):
        fitted[0].recommend("a-1", **options)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_services_bundle_refuses_to_look_a_user_up(fitted, tmp_path, is_marked):
    folder = tmp_path / ("copy" if is_marked else "20270102-030000-9f86d081")
    bundle = fitted[0].model.bundle
    mark = {"internal_user_ids": True} if is_marked else {}
    write_bundle(folder, bundle._replace(manifest=bundle.manifest | mark))
    siren_model.load(folder).save(tmp_path / "saved again")
    for loaded in map(siren_model.load, (folder, tmp_path / "saved again")):
        with pytest.raises(InputError, match="internal numbers"):
            loaded.recommend("a-1")
        with pytest.raises(InputError, match="internal numbers"):
            loaded.trending(user_id="a-1")
        assert share_of("a", names(loaded.recommend_for({"a1": 5, "a2": 5, "b1": 1}, 5))) == 1


def test_ratings_may_be_a_series_and_a_float_is_no_id(fitted):
    recommender, given = fitted[0], {"a1": 5, "b1": 1}
    assert recommender.recommend_for(pd.Series(given)) == recommender.recommend_for(given)
    with pytest.raises(InputError, match="ids are text or whole numbers"):
        recommender.recommend(1.0)
    with pytest.raises(InputError, match="map item ids to values"):
        recommender.recommend_for(["a1"])
    with pytest.raises(InputError, match="not a file's name"):
        siren_model.fit("ratings.csv")


def test_damage_to_any_file_of_a_bundle_is_found(fitted, tmp_path):
    for file in shutil.copytree(fitted[1], tmp_path / "copy").iterdir():
        whole = file.read_bytes()
        file.write_bytes(whole[:-1])
        with pytest.raises(BundleError):
            siren_model.load(file.parent)
        file.write_bytes(whole)


def test_a_bundle_is_never_overwritten_and_a_newer_format_is_refused(fitted, tmp_path):
    with pytest.raises(BundleError, match="not empty"):
        fitted[0].save(fitted[1])
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(BundleError, match="newer"):
        siren_model.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"user_id": ["a", None]}, "user_id"),
        ({"item_id": [1.5, 2.0]}, "item_id"),
        ({"rating": [5, float("nan")]}, "missing"),
        ({"rating": ["good", "bad"]}, "numbers"),
        ({"rating": [5]}, "same length"),
        ({"timestamp": [1.6e12, 1.6e12]}, "milliseconds"),
        ({"rating": [5, None], "event": [None, "buy"]}, "'buy' is not a kind of event"),
        ({"rating": [None, None], "event": ["view", None]}, "missing"),
        ({"rating": [5, None], "event": [None, "view"], "count": [0, -1]}, "holds -1"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        siren_model.fit({"user_id": ["a", "b"], "item_id": [1, 2], "rating": [5, 1]} | changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"item_id": [1, "1"]}, "twice"),
        ({"price": [1, "cheap"]}, "'price' mixes number and text"),
        ({"price": [1, float("inf")]}, "holds inf"),
        ({"size": [{"eu": 40}, None]}, "'size' holds"),
        ({"available": ["no", "yes"]}, "true or false"),
        ({"price": [1]}, "same length"),
    ],
)
def test_a_bad_frame_of_items_is_refused_with_its_cause(changes, cause):
    frame = {"user_id": ["a", "b"], "item_id": [1, 2], "rating": [5, 1]}
    with pytest.raises(InputError, match=cause):
        siren_model.fit(frame, items={"item_id": [1, 2]} | changes)


def test_times_may_be_iso_text_as_an_export_has_them(read):
    times = ["1970-01-01T00:01:00Z", "1970-01-01T01:00:00+01:00", "1970-01-02", None]
    frame = pd.DataFrame({"user_id": "a", "item_id": list("wxyz"), "rating": 5, "timestamp": times})
    np.testing.assert_equal(read(frame).times, [60, 0, 86_400, np.nan])


@pytest.mark.parametrize("arguments", [{}, {"rating": None}])
def test_a_log_of_events_is_never_read_as_likes(read, arguments):
    events = {"event": ["skip", "return", "play"], "count": [None, 1, 7]}
    rows = read(pd.DataFrame({"user_id": "a", "item_id": list("xyz"), **events}), **arguments)
    assert rows.edges.liked.tolist() == [False, False, True]
    assert rows.values.tolist() == [1, 1, 7]


def test_a_row_may_be_both_a_rating_and_an_event(read):
    frame = {"user_id": ["a"], "item_id": ["x"], "rating": [2], "event": ["purchase"]}
    assert read(frame).values.tolist() == [2]
    assert read(frame, event="event").values.tolist() == [2, 1]


def test_the_model_reads_the_items_text_but_not_their_dates_and_numbers(read):
    rows = read({"user_id": ["u"], "item_id": ["a2"], "rating": [5]}, items=items_frame())
    assert rows.texts["a2"].title == "Title of a2"
    assert rows.texts["a2"].tags == ("=camp a", "=even", "brand=z", "regions=DE", "regions=FR")


def test_a_column_called_event_can_be_passed_over(read):
    frame = {"user_id": ["a", "b"], "item_id": ["x", "y"], "event": ["gig", "fair"]}
    assert read(frame, rating=None, event=False).edges.liked.tolist() == [True, True]
