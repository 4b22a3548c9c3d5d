import json
import shutil

import numpy as np
import pandas as pd
import pytest

import siren_model
from siren_model import notebook
from siren_model.errors import BundleError, InputError
from support.camps import camp_ratings, share_of


def names(scored):
    return [item_id for item_id, _ in scored]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    frame = pd.DataFrame(camp_ratings()).rename(columns={"user_id": "who"})
    frame["timestamp"] = pd.Timestamp("2020-01-01", tz="Europe/Paris")
    recommender, folder = (
        siren_model.fit(frame, user="who", progress=False),
        tmp_path_factory.mktemp("m"),
    )
    recommender.save(folder)
    return recommender, folder


def test_a_fitted_frame_recommends_and_survives_saving(fitted):
    recommender, folder = fitted
    rated = {r["item_id"]: r["rating"] for r in camp_ratings() if r["user_id"] == "b-1"}
    best = recommender.recommend("b-1", 10)
    assert share_of("b", names(best)) == 1
    assert not set(names(best)) & set(rated)
    assert siren_model.load(folder).recommend("b-1", 10) == best
    assert names(recommender.recommend_for(rated, 10)) == names(best)
    assert recommender.recommend("b-1", 9, exclude=names(best)[:1]) == best[1:]
    assert recommender.recommend("b-1", 9, exclude=names(best)[0]) == best[1:]
    assert share_of("a", names(recommender.similar_items("a1", 5))) == 1
    assert len(recommender.recommend("stranger", 1000)) == len(recommender.model.item_ids)


def test_ratings_may_be_a_series_and_a_float_is_no_id(fitted):
    recommender, given = fitted[0], {"a1": 5, "b1": 1}
    assert recommender.recommend_for(pd.Series(given)) == recommender.recommend_for(given)
    with pytest.raises(InputError, match="ids are text or whole numbers"):
        recommender.recommend(1.0)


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
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        siren_model.fit({"user_id": ["a", "b"], "item_id": [1, 2], "rating": [5, 1]} | changes)


def test_times_may_be_iso_text_as_an_export_has_them(monkeypatch):
    monkeypatch.setattr(notebook, "fit_ratings", lambda ratings, *_, **__: ratings)
    monkeypatch.setattr(notebook, "Recommender", lambda ratings: ratings)
    times = ["1970-01-01T00:01:00Z", "1970-01-01T01:00:00+01:00", "1970-01-02", None]
    frame = pd.DataFrame({"user_id": "a", "item_id": list("wxyz"), "rating": 5, "timestamp": times})
    np.testing.assert_equal(siren_model.fit(frame).times, [60, 0, 86_400, np.nan])
