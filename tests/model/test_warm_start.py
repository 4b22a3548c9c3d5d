from dataclasses import replace

import numpy as np
import pytest

from siren_model.bundle import parent as parent_module
from siren_model.bundle.model import Model
from siren_model.bundle.parent import as_parent
from siren_model.data.scale import Scale
from siren_model.ranking.lists import recommend_users
from siren_model.settings import Settings
from siren_model.training import train
from siren_model.training.validation import hold_out
from support.synthetic import camp_rows, ratings_of

SETTINGS = Settings().with_options(["live.dimension=16", "live.filter_rank=8", "live.epochs=8"])
ROWS = camp_rows(400, 60)
OLD = [row for n, row in enumerate(ROWS) if n % 25]
# The ids sort before the others, so every code moves.
NEW = ROWS[::25] + [(user, "!item", 5) for user in range(0, 200, 2)] + [("!user", 1, 5)]


def fit(ratings, parent=None):
    fitted = train(ratings, SETTINGS, parent=parent, progress=False)
    return Model.from_fitted(fitted, ratings, SETTINGS)


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(parent_module, "FEWEST_RATINGS", 0)


@pytest.fixture(scope="module")
def cold():
    return fit(ratings_of(OLD))


def pairs(ratings, edges):
    coded = zip(edges.users, edges.items, strict=True)
    return {(ratings.user_ids[user], ratings.item_ids[item]) for user, item in coded}


def test_new_and_changed_ratings_are_what_the_parent_never_saw(cold):
    changed = (*OLD[0][:2], 2)
    ratings = ratings_of([*OLD, *NEW, changed])
    parent = as_parent(cold, ratings, SETTINGS)
    expected = {(str(user), str(item)) for user, item, _ in [*NEW, changed]}
    assert pairs(ratings, ratings.edges.select(parent.unseen)) == expected
    assert parent.lineage.changed == len(expected)
    held = hold_out(ratings, 0, unseen=parent.unseen).held
    assert set() < pairs(ratings, held) < expected


def test_turning_most_likes_into_dislikes_calls_for_a_fresh_start(cold):
    turned = [(user, item, 1 if n % 10 else rating) for n, (user, item, rating) in enumerate(OLD)]
    assert as_parent(cold, ratings_of(turned), SETTINGS) is None


def test_a_warm_model_knows_new_items_and_users_and_can_be_a_parent(cold, tmp_path):
    ratings = ratings_of(OLD + NEW)
    fit(ratings, as_parent(cold, ratings, SETTINGS)).save(tmp_path / "warm")
    warm = Model.load(tmp_path / "warm")
    assert (warm.lineage.retrains, warm.lineage.changed) == (1, len(NEW))
    assert warm.lineage.origin.ndcg == cold.validation.ndcg
    assert warm.validation.ndcg > warm.validation.trending_ndcg
    scores = warm.user_vectors @ warm.item_vectors[0]
    even, odd = (scores[warm.user_ids.rows(list(map(str, range(n, 400, 2))))] for n in (200, 201))
    assert np.mean(even > np.median(odd)) > 0.95
    (listing,) = recommend_users(warm, ratings, ["!user"], 5)
    assert all(int(item) % 2 for item in listing.item_ids)
    assert as_parent(warm, ratings, SETTINGS).lineage.retrains == 2


def test_too_few_new_ratings_to_validate_on_give_a_cold_model(cold):
    ratings = ratings_of(OLD + NEW[:3])
    model = fit(ratings, as_parent(cold, ratings, SETTINGS))
    assert model.validation
    assert not model.lineage


def test_other_settings_another_scale_or_much_change_leave_no_parent(cold):
    ratings = ratings_of(OLD + NEW)
    assert not as_parent(cold, ratings, replace(SETTINGS, seed=1))
    assert not as_parent(cold, replace(ratings, scale=Scale(1, 5, 2.5)), SETTINGS)
    assert not as_parent(cold, ratings_of(OLD[::2]), SETTINGS)
    assert not as_parent(cold, ratings_of(ROWS + camp_rows(600, 60)), SETTINGS)
