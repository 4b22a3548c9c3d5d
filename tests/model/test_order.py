"""What follows what, and what is wanted today."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from siren_model.bundle import parent as parent_module
from siren_model.bundle.parent import as_parent
from siren_model.data.popularity import DAY
from siren_model.data.text import ItemText
from siren_model.encoding.blocks import Blocks
from siren_model.encoding.order import OrderEncoder
from siren_model.evaluation.replay import ReplayProtocol
from siren_model.ranking.scorer import Scorer
from siren_model.training.live.order import trainer
from siren_model.training.live.order.batches import Batches, Sequences
from siren_model.training.live.order.model import OrderModel
from support.models import fit, history_of, list_for, live
from support.synthetic import camp_rows, interactions_of

ITEMS, END = 80, 200 * DAY


def series(users=500):
    """Each user starts anywhere, mostly goes on to the next episode, and sometimes jumps."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        item = random.integers(ITEMS)
        for time in np.sort(random.uniform(0, END, 12)):
            rows.append((user, item, 5, time))
            item = (item + 1) % ITEMS if random.random() < 0.7 else random.integers(ITEMS)
    return rows


@pytest.fixture(scope="module")
def model():
    return fit(interactions_of(series()), "live.epochs=8")


def first_after(model, given, days):
    scorer = Scorer(model)
    return list_for(scorer, history_of(scorer, given, [END + day * DAY for day in days]))


def test_the_same_likes_in_another_order_give_another_list(model):
    likes = {10: 5, 30: 5, 50: 5}
    assert first_after(model, likes, [-20, -10, 0]).item_ids[0] == "51"
    answer = first_after(model, likes, [0, -10, -20])
    assert (answer.item_ids[0], answer.reasons[0][0].item_id) == ("11", "10")


def test_a_long_history_that_ended_long_ago_is_judged_by_its_taste_not_its_last_item(model):
    scorer, likes = Scorer(model), dict.fromkeys(range(0, 60), 5)

    def weight_of_order(last_day):
        times = [END + (last_day - 60 + item) * DAY for item in likes]
        (query,) = scorer.queries([""], [history_of(scorer, likes, times)])
        return np.linalg.norm(query.vector[Blocks.of(**model.live.widths).order])

    assert weight_of_order(-365) < 0.4 * weight_of_order(0)


def test_a_dislike_of_the_last_item_does_not_lead_to_its_sequel(model):
    assert "51" not in first_after(model, {10: 5, 30: 5, 50: 2}, [-20, -10, 0]).item_ids


def test_a_warm_retrain_keeps_the_order(model, monkeypatch):
    monkeypatch.setattr(parent_module, "FEWEST_RATINGS", 0)
    later = [(f"n{u}", (u + n) % ITEMS, 5, END + n * DAY + u) for u in range(60) for n in range(6)]
    data = interactions_of(series() + later)
    warm = fit(data, "live.epochs=8", as_parent(model, data, live("live.epochs=8")))
    assert warm.lineage.retrains == 1
    assert first_after(warm, {10: 5, 30: 5, 50: 5}, [-20, -10, 6]).item_ids[0] == "51"


def test_warm_retrains_learn_a_new_series_and_do_not_forget_the_old_one(model, monkeypatch):
    monkeypatch.setattr(parent_module, "FEWEST_RATINGS", 0)
    rows, warm = series(), model
    for day in range(1, 6):
        rows += [
            (f"{day}-{user}", 100 + user % 5 + n, 5, END + day * DAY + 60 * (n + 4 * user))
            for user in range(50)
            for n in range(4)
        ]
        data = interactions_of(rows)
        warm = fit(data, "live.epochs=8", as_parent(warm, data, live("live.epochs=8")))
    assert warm.lineage.retrains == 5
    assert first_after(warm, {102: 5, 103: 5}, [5, 6]).item_ids[0] == "104"
    followed = [str(n + 1) in first_after(warm, {n: 5}, [6]).item_ids[:3] for n in range(ITEMS - 1)]
    assert np.mean(followed) > 0.9
    # No new rating is of an old item. Without the optimiser's state, they move twice as far.
    order, old = Blocks.of(**model.live.widths).order, list(map(str, range(ITEMS)))
    before, after = (each.item_vectors[each.item_ids.rows(old), order] for each in (model, warm))
    assert np.linalg.norm(after - before) < 0.37 * np.linalg.norm(before)


def test_costly_order_is_kept_only_where_it_pays(monkeypatch):
    monkeypatch.setattr(trainer, "COSTLY_EDGES", 0)
    random = np.random.default_rng(0)
    shuffled = [(*row, random.uniform(0, END)) for row in camp_rows(300, ITEMS)]
    assert fit(interactions_of(series()), "live.epochs=8").live.widths["order"]
    assert not fit(interactions_of(shuffled), "live.epochs=8").live.widths["order"]


def test_a_batch_asks_only_for_states_with_a_target_and_excludes_what_each_has_seen():
    random = np.random.default_rng(0)
    rows = [
        (user, item, random.choice([1, 5]).item(), random.integers(8) * DAY)
        for user in range(200)
        for item in random.permutation(30)[:12]
    ]
    sequences = Sequences(interactions_of(rows).edges)
    batch = next(Batches(sequences, sequences.edges, random).epoch())
    assert set(batch.states) == set(range(len(batch.asked)))
    assert 0 < len(batch.asked) < len(batch.items) / 2
    times = batch.clocks[-1]
    for state, edge in enumerate(batch.asked):
        # The targets are among them, so that one is never another's rival.
        seen = (batch.sequences == batch.sequences[edge]) & (times <= times[edge + 1])
        assert set(batch.seen[1][batch.seen[0] == state]) == set(batch.items[seen])


def test_torch_and_numpy_agree_on_every_state_and_tied_times_have_no_order():
    random = np.random.default_rng(0)
    what = [5, 4, 3, 1, "view", "purchase"]
    rows = [
        (user, item, what[random.integers(6)], random.integers(25) * DAY / 3)
        for user in range(100)
        for item in random.permutation(60)[: random.integers(2, 50)]
    ]
    sequences = Sequences(interactions_of(rows).edges)
    network = OrderModel(csr_array((60, 0), dtype=np.float32), 8, 14, dropout=0).eval()
    for weights in network.parameters():
        weights.data.normal_(0.3, 0.5)
    vectors, _, weights = network.arrays(np.ones(60, np.float32))
    batch = next(Batches(sequences, sequences.edges, random).epoch())
    with torch.no_grad():
        states = network(torch.tensor(vectors[batch.rows]), batch).numpy()
    encoder, times = OrderEncoder(weights), batch.clocks[-1] * 30 * DAY
    assert len(batch.states) > 20
    for state in batch.asked:
        past = random.permutation(
            np.flatnonzero(batch.sequences[: state + 1] == batch.sequences[state])
        )
        assert times[state + 1] > times[state]
        columns = vectors[batch.rows[batch.items[past]]], batch.roles[past], batch.strengths[past]
        z = encoder.vectors(encoder.parts(0 * past, *columns, times[past]).sum(axis=0))
        np.testing.assert_allclose(z, states[state], atol=2e-3)


def test_on_a_news_site_lists_hold_todays_items_and_beat_live_trending():
    """Two camps of readers, and articles that live for a day. Only the text tells the camp."""
    random, rows = np.random.default_rng(0), []
    for user in range(120):
        for day in random.uniform(0, 40, 40):
            article = 2 * random.integers(6) + (user + (random.random() < 0.1)) % 2
            rows.append((user, f"{int(day)}-{article}", "view", day * DAY))
    texts = {row[1]: ItemText(("football", "opera")[int(row[1][-1]) % 2] + " news") for row in rows}
    protocol = ReplayProtocol(interactions_of(rows).with_catalogue(texts), 0, most_cases=300)
    versus = protocol.run(fit(protocol.train, "live.epochs=4"), "live", [10]).against_trending
    assert versus.ndcg > max(2 * versus.other_ndcg, 0.35)
