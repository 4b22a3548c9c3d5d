"""The blend, the filter and the optimiser, each on its own, and the ranking that they add up to."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from siren_model.data import splitting
from siren_model.data.kinds import BUILT_IN
from siren_model.data.popularity import Popularity
from siren_model.encoding.bias import fixed_terms
from siren_model.evaluation.protocol import Protocol
from siren_model.training.candidates import Candidates
from siren_model.training.live import blend
from siren_model.training.live.filter import Filter, fit_filter
from siren_model.training.live.parts import Learnt, Parts
from siren_model.training.live.words import Words
from siren_model.training.optimiser import Rates, RowOptimiser
from siren_model.training.validation import hold_out
from support.models import fit
from support.synthetic import camp_rows, ratings_of


def tastes(users, items=300, personal=2.0):
    """Likes drawn from known odds: a popularity, and eight hidden tastes."""
    random = np.random.default_rng(0)
    of_users, of_items = random.normal(size=(users, 8)), random.normal(size=(items, 8))
    odds = personal * of_users @ of_items.T / 8**0.5 + random.normal(size=items)
    chosen = np.argsort(-odds - random.gumbel(size=odds.shape), axis=1)[:, :25]
    return ratings_of([(u, f"{i:03}", 5) for u in range(users) for i in chosen[u]]), odds, of_items


def test_the_ranking_comes_close_to_the_true_odds():
    ratings, odds, _ = tastes(1000)
    protocol = Protocol(*splitting.split(ratings, splitting.at_random(ratings, 0.2, 0)), [10])
    train = protocol.train
    odds = odds[np.ix_(list(map(int, train.user_ids)), list(map(int, train.item_ids)))]
    odds[train.users, train.items] = -np.inf
    best, ours, popular = (
        protocol.score("", items)[0].ndcg
        for items in (
            np.argsort(-odds[protocol.train_users], axis=1)[:, :10],
            protocol.lists(fit(train)).items,
            protocol.lists(None).items,
        )
    )
    assert ours > 0.74 * best > 1.5 * popular


def test_where_tastes_do_not_differ_the_model_is_as_good_as_popularity():
    ratings, _, _ = tastes(600, personal=0)
    protocol = Protocol(*splitting.split(ratings, splitting.at_random(ratings, 0.2, 0)), [10])
    ours, popular = (
        protocol.score("", protocol.lists(model).items)[0].ndcg
        for model in (fit(protocol.train), None)
    )
    assert ours > 0.99 * popular


@pytest.mark.parametrize("informed", ["taste", "filter"])
def test_the_blend_weighs_the_block_that_predicts_and_drops_the_one_that_is_noise(informed):
    ratings, _, of_items = tastes(600)
    split = hold_out(ratings, seed=0)
    true = of_items[list(map(int, ratings.item_ids))].astype(np.float32) / 3
    noise = np.random.default_rng(1).permutation(true)
    taste, filtered = (true, noise) if informed == "taste" else (noise, true)
    parts = Parts(
        split.known.edges,
        Learnt(taste, {"kind_weights": BUILT_IN.starting_weights}),
        Learnt(taste[:, :0], {}),
        Filter(filtered, filtered),
        Words.fit(ratings),
        hears_dislikes=True,
        popularity=Popularity.of(split.known.edges),
        fixed_terms=fixed_terms(split.known.edges),
    )
    start = blend.untuned(ratings.edges, by_time=False)
    chosen, ndcg = blend.choose_blend(parts, split, start)
    other = "filter" if informed == "taste" else "taste"
    assert getattr(chosen.blocks, informed) > 4 * getattr(chosen.blocks, other)
    assert ndcg.mean() > blend.ndcg_of(parts, split.cases, start).mean()

    hopeless = replace(split, trending_ndcg=np.ones(len(ndcg)))
    assert not blend.is_personal(blend.choose_blend(parts, hopeless, start)[0])


def test_the_filter_predicts_a_like_from_the_others_with_scores_of_unit_spread():
    torch.manual_seed(0)
    ratings = ratings_of(camp_rows(200, 40))
    (inputs, outputs), _ = fit_filter(
        ratings.edges, BUILT_IN, 4, dislikes=True, iterations=3, near=None
    )
    is_even = np.array([int(item) % 2 == 0 for item in ratings.item_ids])
    query = inputs[np.flatnonzero(is_even)[:5]].sum(axis=0)
    scores = outputs @ query / np.linalg.norm(query)
    assert scores[is_even].min() > scores[~is_even].max()
    assert scores[ratings.items].std() == pytest.approx(1, abs=0.01)


def test_the_optimiser_moves_only_rows_in_play_by_its_rate_and_decays_them_all():
    model = torch.nn.ParameterDict({"table": torch.ones(4, 2)})
    optimiser = RowOptimiser(model, 12, Rates(0.1, 0.0, table_decay=0.5, dense_decay=0.0))
    rows = torch.nn.functional.embedding(torch.tensor([2, 0]), model["table"], sparse=True)
    (rows * torch.tensor([[1000.0], [-0.001]])).sum().backward()
    optimiser.step()
    expected = np.exp(-0.05) * np.array([1.1, 1, 0.9, 1])
    np.testing.assert_allclose(model["table"].detach()[:, 0], expected, rtol=1e-5)


def test_the_optimiser_lends_its_averaged_weights_and_takes_them_back():
    model = torch.nn.ParameterDict({"dense": torch.zeros(1)})
    optimiser = RowOptimiser(model, 12, Rates(0.0, 0.1, 0.0, 0.0))
    for _ in range(20):
        model["dense"].grad = torch.ones(1)
        optimiser.step()
    with optimiser.averaged():
        assert -1.9 < model["dense"].item() < -1.5
    assert model["dense"].item() == pytest.approx(-2, abs=1e-4)
    optimiser.go_on_from_average(0.5)
    assert -1.9 < model["dense"].item() < -1.5
    assert optimiser.param_groups[0]["lr"] == 0.05


def test_candidates_are_drawn_as_often_as_their_chances_say():
    candidates = Candidates(np.array([100.0, 4, 2, 1, 1, 0]), 3, np.random.default_rng(0))
    drawn = np.zeros(6)
    for _ in range(2000):
        in_play, log_chances, places = candidates.draw(np.array([5, 0, 5]))
        drawn[in_play[: len(log_chances)]] += 1 / 2000
        assert in_play[places].tolist() == [5, 0, 5]
    np.testing.assert_allclose(drawn, [1, 1, 0.5, 0.25, 0.25, 0], atol=0.03)
