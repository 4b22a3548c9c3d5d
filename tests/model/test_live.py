"""The default recipe, and the NumPy encoder that serves it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from siren_model.bundle.model import Model
from siren_model.data.kinds import BUILT_IN
from siren_model.data.popularity import DAY
from siren_model.encoding.blocks import Blocks, PerBlock
from siren_model.encoding.encoder import Encoder, EncoderParams
from siren_model.ranking.lists import recommend_users
from siren_model.ranking.scorer import Scorer
from siren_model.settings import Settings
from siren_model.training import train
from siren_model.training.live.taste import batches as live_batches
from siren_model.training.live.taste.batches import FRESHNESS, Batches, freshness
from siren_model.training.live.taste.model import TasteModel
from siren_model.training.softmax import softmax_loss
from support.models import fit, history_of, live, scores_for
from support.synthetic import any_rows, camp_rows, interactions_of, ratings_of

CAMPS = ratings_of(camp_rows(200, 60))
VARIANTS = ["", "negative_branch=gnn", "negative_branch=none", "attention=off"]


@pytest.fixture(scope="module")
def model():
    return fit(CAMPS)


def own_camp_share(model, ratings):
    listings = recommend_users(model, ratings, ratings.user_ids, 3)
    pairs = zip(ratings.user_ids, listings, strict=True)
    return np.mean([int(i) % 2 == int(u) % 2 for u, listing in pairs for i in listing.item_ids])


@pytest.mark.parametrize("options", [*VARIANTS, "live.hops=3", "live.filter_rank=0"])
def test_every_variant_saves_loads_and_recommends_a_users_own_camp(options, tmp_path):
    fit(CAMPS, options).save(tmp_path / "model")
    assert own_camp_share(Model.load(tmp_path / "model"), CAMPS) > 0.95


def test_a_sampled_softmax_learns_the_camps_too(monkeypatch):
    monkeypatch.setattr(live_batches, "CANDIDATES", 12)
    assert own_camp_share(fit(CAMPS, "live.filter_rank=0"), CAMPS) > 0.95


def test_the_seed_alone_decides_the_vectors():
    first, again, other = (fit(CAMPS, f"live.epochs=2 seed={n}").item_vectors for n in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("options", VARIANTS)
def test_the_numpy_encoder_computes_what_torch_trained(options):
    torch.manual_seed(0)
    network = TasteModel(torch.randn(60, 16), live(options), BUILT_IN).eval()
    for weights in network.parameters():
        weights.data.normal_(0, 0.3)
    what = [1, 3, 4, 5, "view", "purchase", "skip", "hide"]
    edges = interactions_of([(u, i, what[(u * i + u) % 8]) for u, i, _ in camp_rows(24, 60)]).edges
    batch = next(Batches(edges, BUILT_IN, np.random.default_rng(0)).epoch())
    with torch.no_grad():
        everything = batch._replace(visible=batch.strengths > 0)
        expected = network(network.table[batch.rows], everything).numpy()
    weights = network.weights() | {
        "filter": np.zeros((60, 0), np.float32),
        "is_known": np.ones(60, bool),
        "probes": np.arange(60),
    }
    params = EncoderParams(PerBlock(taste=1), 1e-9 * network.hears_dislikes, reach=1)
    items = np.pad(network.table.data.numpy(), [(0, 0), (0, 1)])
    encoded = Encoder(weights, params, Blocks.of(16), items).encode(edges).vectors
    np.testing.assert_allclose(encoded[batch.users, :16], expected, atol=0.02)  # for bfloat16


def test_the_loss_and_its_gradients_are_those_of_a_plain_softmax():
    batch = next(Batches(CAMPS.edges, BUILT_IN, np.random.default_rng(0)).epoch())
    z, items = (torch.randn(n, 4).mul(0.5).requires_grad_() for n in (len(batch.users), 60))
    bias = torch.randn(60)
    scores, plain = z @ items.T + bias, 0
    for owner, item, weight in zip(batch.owners, batch.items, batch.targets, strict=True):
        rivals = np.setdiff1d(np.arange(60), batch.items[batch.owners == owner])
        plain = plain - weight * scores[owner, [item, *rivals]].log_softmax(0)[0]
    targets = batch.owners, batch.items, batch.targets
    fast = softmax_loss(z, items, bias, batch.log_chances, targets, (batch.owners, batch.items))
    assert fast.item() == pytest.approx(plain.item(), rel=0.01)
    for ours, theirs in zip(
        *(torch.autograd.grad(x, [z, items]) for x in (fast, plain)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0.02)


@given(st.dictionaries(st.integers(0, 59), st.integers(1, 5), min_size=1))
def test_contributions_and_the_bias_add_up_to_the_score_alone_or_in_a_batch(model, given):
    scorer, items = Scorer(model), np.arange(60)
    history = history_of(scorer, given)
    (alone,) = scorer.queries([""], [history])
    total = scorer.contributions(history, items).sum(axis=1) + model.item_vectors[:, -1]
    np.testing.assert_allclose(total, scorer.scores(alone, items), atol=1e-3)
    in_a_batch = scorer.queries(["", ""], [CAMPS.history(0), history])[1]
    np.testing.assert_allclose(in_a_batch.vector, alone.vector, 1e-6)


def lead_of_even_items(model, given):
    scores = scores_for(model, given, range(10, 60))
    return scores[::2].mean() - scores[1::2].mean()


def test_five_stars_count_for_more_than_four_and_any_low_rating_steers_away(model):
    bias = model.item_vectors[model.item_ids.rows(list(map(str, range(10, 60)))), -1]
    five, four, *low = (
        lead_of_even_items(model, dict.fromkeys(range(0, 10, 2), stars))
        for stars in (5, 4, 2.9, 2, 1)
    )
    assert five > four > bias[::2].mean() - bias[1::2].mean() > max(low)


@pytest.mark.parametrize("stars", [1, 2, 2.5])
def test_a_low_rating_steers_away_beside_likes_too(model, stars):
    likes = {0: 5, 2: 5, 4: 5}
    assert lead_of_even_items(model, likes | {6: stars}) < lead_of_even_items(model, likes)


def test_stored_user_vectors_are_the_encoders(model):
    queries = Scorer(model).queries(CAMPS.user_ids, [CAMPS.history(user) for user in range(200)])
    np.testing.assert_allclose([query.vector for query in queries], model.user_vectors, 1e-5)


def test_what_is_liked_lately_wins_where_the_newest_ratings_say_so():
    random = np.random.default_rng(0)
    rows = [
        (user, int(day // 10 * 10 + random.integers(10)), 5, day * DAY)
        for user in range(1000)
        for day in random.uniform(0, 100, 12)
    ]
    ratings = ratings_of([*rows, ("newcomer", 3, 5, 100 * DAY)])
    model = fit(ratings, "live.epochs=8")
    assert model.validation.by_time
    for listing in recommend_users(model, ratings, ["newcomer", "stranger"], 3):
        assert min(map(int, listing.item_ids)) >= 80


def test_a_few_dated_ratings_are_neither_the_trend_nor_the_validation_set():
    model = fit(ratings_of(camp_rows(200, 60) + [(n, 999, 5, 1e9) for n in range(10)]))
    assert not model.validation.by_time
    assert model.trend.weight == max(model.live.count_weights) == 0


@settings(max_examples=40)
@given(any_rows().map(ratings_of).filter(lambda r: len(r) > 1 and r.liked.any()))
def test_any_few_ratings_give_a_model_that_lists_all_that_is_left(ratings):
    listings = recommend_users(fit(ratings, "live.epochs=2"), ratings, ratings.user_ids, 10)
    for user, listing in enumerate(listings):
        rated = {ratings.item_ids[item] for item in ratings.history(user).items}
        assert set(listing.item_ids) == set(ratings.item_ids) - rated


@pytest.mark.parametrize("seed", range(3))
def test_ten_users_are_enough_to_put_their_own_camp_first(seed):
    random = np.random.default_rng(seed)
    pairs = [(user, item) for user in range(10) for item in random.choice(20, 10, replace=False)]
    ratings = ratings_of([(user, item, 1 if (user + item) % 2 else 5) for user, item in pairs])
    model = Model.from_fitted(train(ratings, Settings(), progress=False), ratings, Settings())
    assert model.validation is None
    firsts = [each.item_ids[0] for each in recommend_users(model, ratings, ratings.user_ids, 1)]
    assert [int(item) % 2 for item in firsts] == [int(user) % 2 for user in ratings.user_ids]


def test_newer_ratings_weigh_more_and_undated_ones_least():
    times = np.arange(len(CAMPS), dtype=float)
    times[-1] = np.nan
    weights = freshness(replace(CAMPS.edges, times=times))
    assert weights.mean() == pytest.approx(1, abs=1e-4)
    assert (np.diff(weights[:-1]) >= 0).all()
    assert weights[-1] == weights.min()
    assert weights[-2] / weights[-1] == pytest.approx(np.exp(FRESHNESS), rel=0.05)
