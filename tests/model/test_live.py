"""The default recipe, and the NumPy encoder that serves it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from siren_model.bundle.model import Model
from siren_model.data.popularity import DAY
from siren_model.encoding.encoder import Encoder, EncoderParams
from siren_model.ranking.lists import recommend_users
from siren_model.settings import Settings
from siren_model.training import train
from siren_model.training.live import batches as live_batches
from siren_model.training.live.batches import FRESHNESS, Batches, freshness
from siren_model.training.live.loss import softmax_loss
from siren_model.training.live.model import LiveSiReN
from support.synthetic import STARS, any_rows, camp_rows, ratings_of

CAMPS = ratings_of(camp_rows(200, 60))
VARIANTS = ["", "negative_branch=gnn", "negative_branch=none", "attention=off"]


def live(options=""):
    return Settings().with_options(["live.dimension=16", "live.filter_rank=8", *options.split()])


def fit(ratings, options=""):
    return Model.from_fitted(train(ratings, live(options), progress=False), ratings, live(options))


@pytest.fixture(scope="module")
def model():
    return fit(CAMPS)


def scores_for(model, given):
    values = np.array(list(given.values()), float)
    history = model.history(list(map(str, given)), values, values * np.nan)
    scores = model.item_vectors @ model.encoder.encode([history])[0]
    return scores[model.item_ids.rows([str(item) for item in range(60)])]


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
    network = LiveSiReN(torch.randn(60, 16), live(options)).eval()
    for weights in network.parameters():
        weights.data.normal_(0, 0.3)
    with torch.no_grad():
        expected = network(network.table, 200, CAMPS.users, CAMPS.items, CAMPS.liked).numpy()
    push = 1e-9 * network.hears_dislikes
    weights = network.dense_weights() | {
        "filter": np.zeros((60, 0), np.float32),
        "probes": np.arange(60.0),
        "dials": np.array(EncoderParams(learned=1, filtered=0, push=push, reach=1, memory=0)),
    }
    encoder = Encoder(weights, np.pad(network.table.data.numpy(), [(0, 0), (0, 1)]), STARS)
    encoded = encoder.encode([CAMPS.history(user) for user in range(200)])
    np.testing.assert_allclose(encoded[:, :16], expected, atol=0.02)  # torch may use bfloat16


def test_the_loss_and_its_gradients_are_those_of_a_plain_softmax():
    batch = next(Batches(CAMPS, np.random.default_rng(0), None).epoch())
    z, items = (torch.randn(n, 4).mul(0.5).requires_grad_() for n in (len(batch.users), 60))
    bias = torch.randn(60)
    scores, plain = z @ items.T + bias, 0
    for owner, item, weight in zip(batch.owners, batch.items, batch.targets, strict=True):
        rivals = np.setdiff1d(np.arange(60), batch.items[batch.owners == owner])
        plain = plain - weight * scores[owner, [item, *rivals]].log_softmax(0)[0]
    fast = softmax_loss(z, items, bias, batch)
    assert fast.item() == pytest.approx(plain.item(), rel=0.01)
    for ours, theirs in zip(
        *(torch.autograd.grad(x, [z, items]) for x in (fast, plain)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0.02)


@given(st.dictionaries(st.integers(0, 59), st.integers(1, 5), min_size=1))
def test_contributions_and_the_bias_add_up_to_the_score_alone_or_in_a_batch(model, given):
    values = np.array(list(given.values()), float)
    history = model.history(list(map(str, given)), values, values * DAY)
    dials = model.encoder.dials._replace(memory=0.15, length_exponent=0.2)
    encoder = Encoder(model.weights | {"dials": np.array(dials)}, model.item_vectors, STARS)
    (alone,) = encoder.encode([history])
    shares = encoder.contributions(history, np.arange(60))
    total = shares.sum(axis=1) + model.item_vectors[:, -1]
    np.testing.assert_allclose(total, model.item_vectors @ alone, atol=1e-3)
    np.testing.assert_allclose(encoder.encode([CAMPS.history(0), history])[1], alone, 1e-6)


def test_likes_raise_a_camp_and_dislikes_alone_lower_it(model):
    for value, sign in ((5, 1), (1, -1)):
        scores = scores_for(model, dict.fromkeys(range(0, 10, 2), value))[10:]
        assert sign * (scores[::2].mean() - scores[1::2].mean()) > 0


def test_stored_user_vectors_are_the_encoders(model):
    histories = [CAMPS.history(user) for user in range(200)]
    np.testing.assert_allclose(model.encoder.encode(histories), model.user_vectors, 1e-5)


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
    assert model.trend.weight == model.bundle.manifest["chosen"]["recency"] == 0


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
    weights = freshness(replace(CAMPS, times=times))
    assert weights.mean() == pytest.approx(1, abs=1e-4)
    assert (np.diff(weights[:-1]) >= 0).all()
    assert weights[-1] == weights.min()
    assert weights[-2] / weights[-1] == pytest.approx(np.exp(FRESHNESS), rel=0.05)
