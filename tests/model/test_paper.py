from dataclasses import replace

import numpy as np
import pytest

from siren_model.bundle.model import Model
from siren_model.data.kinds import BUILT_IN
from siren_model.data.text import ItemText
from siren_model.errors import NotEnoughRatings, SirenError
from siren_model.ranking.lists import recommend_users
from siren_model.settings import Settings
from siren_model.training import train
from support.synthetic import camp_rows, ratings_of

CAMPS = ratings_of(camp_rows(users=150, items=60))


def paper(*options):
    return Settings(recipe="paper").with_options(["paper.dimension=16", *options])


def fit(ratings, settings):
    return Model.from_fitted(train(ratings, settings, progress=False), ratings, settings)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "backbone=ngcf",
        "backbone=lrgccf",
        "negative_branch=gnn",
        "negative_branch=none",
        "attention=off",
        "paper.optimiser=published paper.epochs=100",
    ],
)
def test_every_variant_saves_loads_and_recommends_a_users_own_camp(options, tmp_path):
    fit(CAMPS, paper(*options.split())).save(tmp_path / "model")
    listings = recommend_users(Model.load(tmp_path / "model"), CAMPS, CAMPS.user_ids, 3)
    own_camp = [
        int(item) % 2 == int(user) % 2 and listing.source == "personal"
        for user, listing in zip(CAMPS.user_ids, listings, strict=True)
        for item in listing.item_ids
    ]
    assert np.mean(own_camp) > 0.9


def test_the_seed_alone_decides_the_vectors():
    first, again, other = (
        train(CAMPS, paper("paper.epochs=4", f"seed={seed}"), progress=False).user_vectors
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_events_train_the_same_model_as_the_likes_and_dislikes_that_they_mean():
    view, purchase, skip, hide = (
        BUILT_IN.codes([name])[0] for name in ("view", "purchase", "skip", "hide")
    )
    kinds = np.where(CAMPS.liked, np.where(CAMPS.users % 3, view, purchase), skip).astype(np.int8)
    kinds[::50] = hide
    events = replace(CAMPS, kinds=kinds, values=np.ones(len(CAMPS)))
    from_events, from_ratings = (
        train(data, paper("paper.epochs=1"), progress=False).item_vectors
        for data in (events, CAMPS.select(kinds != hide))
    )
    assert np.array_equal(from_events, from_ratings)


def test_an_item_that_nobody_has_touched_is_not_recommended_by_chance():
    untouched = {f"new-{number}": ItemText("A title") for number in range(200)}
    ratings = CAMPS.with_catalogue(untouched)
    listings = recommend_users(fit(ratings, paper()), ratings, ratings.user_ids, 3)
    assert not untouched.keys() & {item for listing in listings for item in listing.item_ids}


def test_progress_goes_to_standard_error_and_only_when_asked(capsys):
    train(CAMPS, paper("paper.epochs=2"), progress=False)
    assert capsys.readouterr() == ("", "")
    train(CAMPS, paper("paper.epochs=2"))
    shown = capsys.readouterr()
    assert "100%" in shown.err
    assert not shown.out


@pytest.mark.parametrize("options", ["", "negative_branch=gnn backbone=ngcf"])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("a", "x", 5), ("a", "y", 5)], []),
        ([("a", "x", 5), ("b", "x", 1)], []),
        ([("a", "x", 5), ("b", "y", 5)], ["y"]),
        ([("a", "x", 1), ("b", "x", 5), ("b", "y", 5)], ["y"]),
    ],
)
def test_two_or_three_ratings_give_a_model_that_lists_what_is_left(rows, expected, options):
    ratings = ratings_of(rows)
    model = fit(ratings, paper("paper.epochs=3", *options.split()))
    assert next(recommend_users(model, ratings, ["a"], 5)).item_ids == expected


def test_training_ends_when_a_user_rated_everything_or_all_but_one():
    heavy = [("all", item, 5) for item in range(40)] + [("most", item, 5) for item in range(39)]
    ratings = ratings_of(camp_rows() + heavy)
    listings = recommend_users(fit(ratings, paper("paper.epochs=4")), ratings, ["all", "most"], 5)
    assert [listing.item_ids for listing in listings] == [[], ["39"]]


def test_dated_ratings_are_validated_on_at_random_and_the_newest_are_learnt():
    rows = camp_rows(400, 60)
    times = np.random.default_rng(0).permutation(len(rows))
    dated = [(*row, time) for row, time in zip(rows, times, strict=True)]
    newcomer = [("newcomer", item, 5, len(rows) + item) for item in range(0, 20, 2)]
    ratings = ratings_of(dated + newcomer)

    model = fit(ratings, paper("paper.epochs=12"))

    assert not model.validation.by_time
    assert model.validation.ndcg > model.validation.trending_ndcg
    listed = next(recommend_users(model, ratings, ["newcomer"], 10)).item_ids
    assert all(int(item) % 2 == 0 for item in listed)


@pytest.mark.parametrize(
    ("ratings", "reason"),
    [
        (CAMPS.select(CAMPS.values > 5), "no ratings"),
        (ratings_of([("a", "x", 5)]), "only one rating"),
        (CAMPS.select(~CAMPS.liked), "is a like"),
    ],
)
def test_training_says_why_it_cannot_start(ratings, reason):
    with pytest.raises(NotEnoughRatings, match=reason):
        train(ratings, paper())


def test_a_diverging_training_is_an_error():
    with pytest.raises(SirenError, match="diverged"):
        train(CAMPS, paper("paper.rate=1e30"), progress=False)


@pytest.mark.parametrize("backbone", ["lightgcn", "lrgccf", "ngcf"])
def test_no_backbone_blows_up_on_a_pair_that_is_cut_off_from_a_large_graph(backbone):
    rows = [(user, item, 5) for user in range(50_000) for item in (user % 7, 7 + user % 3)]
    ratings = ratings_of([*rows, ("hermit", "rarity", 5)])
    fitted = train(ratings, paper(f"backbone={backbone}", "paper.epochs=1"), progress=False)
    assert np.abs(fitted.item_vectors).max() < 100
