"""The retrain job."""

from unittest import mock

import pytest

from siren_model.bundle import parent
from siren_model.errors import NotEnoughRatings
from siren_service.cli import main
from siren_service.retrain import job
from support.camps import SMALL, camp_ratings, share_of
from support.retraining import altered, models, scoring
from support.servers import wait_until
from support.service import Api, ids, retrain, store_ratings, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")


def test_a_run_is_skipped_only_while_nothing_has_changed(store, home):
    version = trained_camps()
    assert retrain().outcome == "skipped"
    (home / "models" / version / "items.faiss").write_bytes(b"cut")
    assert retrain().outcome == "published"
    assert retrain(force=True).outcome == "published"
    unchanged = altered()
    with mock.patch.object(job, "RELEASE", "next"):
        assert retrain(trainer=unchanged).outcome == "published"
    assert retrain().outcome == "published"
    store_ratings([camp_ratings()[0] | {"rating": 1}])  # the same number of rows
    assert retrain().outcome == "published"
    assert retrain(options=f"{SMALL} seed=1").outcome == "published"
    assert retrain(options=f"{SMALL} seed=1").outcome == "skipped"


@pytest.mark.parametrize(
    "ratings",
    [[], camp_ratings()[:1], [r for r in camp_ratings() if r["rating"] == 1]],
    ids=["empty", "one rating", "only dislikes"],
)
def test_with_nothing_to_learn_the_api_answers_and_training_says_why(ratings, monkeypatch):
    monkeypatch.setenv("SIREN_SCALE", "1:5")
    if ratings:
        store_ratings(ratings)
    with pytest.raises(NotEnoughRatings, match=r"rating|like") as raised:
        retrain()
    assert [(r["outcome"], r["reason"]) for r in models()["runs"]] == [
        ("failed", str(raised.value))
    ]
    with Api() as api:
        answer = api.client.recommend("stranger", k=3)
    assert (answer["source"], answer["model_version"]) == ("trending", None)
    assert len(answer["items"]) == min(len(ratings), 3)


def test_thumbs_of_minus_one_need_no_scale(capsys):
    store_ratings(camp_ratings(like=1, dislike=-1))
    assert retrain().outcome == "published"
    assert main(["scale"]) == 0
    assert "-1 to 1, a like above 0 (stored)" in capsys.readouterr().out


def test_thumbs_posted_with_no_import_or_scale_train_from_the_admin_route(monkeypatch):
    # The server's trainer would take every core, and its threads would spin beside other tests.
    for name in ("MKL_NUM_THREADS", "GOTO_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    with Api() as api:
        api.client.rate_many(camp_ratings(like=1, dislike=0))
        started = api.http.post("/models/retrain")
        assert (started.status_code, api.http.post("/models/retrain").status_code) == (202, 409)
        wait_until(lambda: api.http.get("/models").json()["runs"][0]["seconds"], seconds=120)
        api.wait_for_model(started.json()["version"])
        api.client.rate_many({"user_id": "new", "item_id": f"b{n}", "rating": 1} for n in range(5))
        assert share_of("b", ids(api.client.recommend("new", k=10))) == 1


def test_the_paper_recipe_serves_stored_vectors_through_the_same_filter():
    trained_camps(recipe="paper", options="paper.epochs=12 paper.dimension=16")
    with Api() as api:
        before = ids(api.client.recommend("a-1", k=11))
        api.client.rate_many(
            {"user_id": u, "item_id": before[0], "rating": 1} for u in ("a-1", "new")
        )
        assert ids(api.client.recommend("a-1", k=10, explain=True)) == before[1:]
        assert api.client.recommend("new")["source"] == "trending"
        assert api.client.recommend("a-1")["source"] == "personal"


def test_a_bundle_cut_short_never_serves_on_a_running_or_a_new_worker(home):
    old = trained_camps()
    with Api() as api:
        expected = api.client.recommend("a-1", track=False)
        with api.frozen():
            new = retrain(force=True).version
            file = home / "models" / new / "item_vectors.npy"
            file.write_bytes(file.read_bytes()[:-4])
        wait_until(lambda: "is not served" in api.log())
        assert api.client.recommend("a-1", track=False) == expected
        assert "siren_model_loaded 0" in api.http.get("/metrics").text
    with Api() as api:
        assert api.client.recommend("a-1")["model_version"] == old


def test_a_retrain_starts_warm_unless_told_not_to_or_that_is_refused(monkeypatch):
    monkeypatch.setattr(parent, "FEWEST_RATINGS", 0)
    trained_camps()
    started_warm = []

    def trainer(*arguments, parent, **options):
        started_warm.append(parent is not None)
        return (scoring(0.01) if parent else altered())(*arguments, **options)

    assert retrain(trainer=trainer, force=True).outcome == "published"
    with mock.patch.object(job, "train_in_child", trainer):
        assert main(["train", "--cold"]) == 0
    assert started_warm == [True, False, False]
