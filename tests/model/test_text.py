"""New items, and what text and dislikes say of an item."""

import csv
from pathlib import Path

import numpy as np
import pytest

from siren_model.data.history import NO_HISTORY
from siren_model.data.text import ItemText
from siren_model.data.tokens import tokenise
from siren_model.ranking.lists import recommend_users
from siren_model.ranking.scorer import Scorer
from support.models import fit, history_of, list_for
from support.synthetic import camp_rows, ratings_of

TITLES = "Горный велосипед", "緑茶の茶葉"


@pytest.fixture(scope="module")
def model():
    texts = {str(n): ItemText(f"{TITLES[n % 2]} {n}") for n in range(60)}
    texts["unrated"] = ItemText("緑茶")
    return fit(ratings_of(camp_rows(200, 60)).with_catalogue(texts))


@pytest.fixture
def scorer(model):
    scorer = Scorer(model)
    new = {"bike": "ВЕЛОСИПЕДЫ горные", "tea": "新しい緑茶", "odd": "quite unrelated"}
    scorer.describe(scorer.positions.add(list(new)), list(map(ItemText, new.values())))
    return scorer


def share_of_camp(camp, item_ids):
    return np.mean([int(item) % 2 == camp for item in item_ids if item.isdigit()])


@pytest.mark.parametrize(
    ("one", "other"),
    [("Amélie!", "AMELIE"), ("İstanbul", "istanbul"), ("ｶﾀｶﾅ", "カタカナ"), ("Straße", "strasse")],
)
def test_spellings_of_one_word_give_the_same_tokens(one, other):
    assert tokenise([ItemText(one)]).hashes.tolist() == tokenise([ItemText(other)]).hashes.tolist()


@pytest.mark.parametrize(("item", "camp"), [("bike", 0), ("tea", 1), ("unrated", 1)])
def test_a_new_item_has_similar_items_and_liking_it_shapes_the_list(scorer, item, camp):
    similar = list_for(scorer, NO_HISTORY, similar_to=int(scorer.positions.find([item])[0]))
    assert similar.source == "similar"
    assert share_of_camp(camp, similar.item_ids) == 1
    assert share_of_camp(camp, list_for(scorer, history_of(scorer, {item: 5})).item_ids) == 1


def test_a_share_of_places_goes_to_new_items_that_fit(scorer):
    cyclist = history_of(scorer, dict.fromkeys(range(0, 12, 2), 5))
    listed = list_for(scorer, cyclist, share=0.2).item_ids
    assert [item for item in listed if not item.isdigit()] == ["bike"]


def test_an_item_in_the_catalogue_at_training_is_as_one_put_later(model):
    scorer = Scorer(model)
    scorer.describe(scorer.positions.add(["twin"]), [ItemText("緑茶")])
    early, late = scorer.vectors(scorer.positions.find(["unrated", "twin"]))
    np.testing.assert_allclose(early, late, atol=1e-4)


def test_an_item_that_all_its_raters_dislike_is_neither_recommended_nor_similar():
    with Path(__file__).with_name("disliked-by-all.csv").open() as file:
        rows = [(u, i, float(r), float(t)) for u, i, r, t in list(csv.reader(file))[1:]]
    ratings = ratings_of(rows)
    model = fit(ratings, "live.epochs=8")
    scorer = Scorer(model)
    lists = list(recommend_users(model, ratings, [*ratings.user_ids, "stranger"], 10))
    lists += [list_for(scorer, NO_HISTORY, similar_to=n) for n in range(len(ratings.item_ids))]
    assert not any("hated" in each.item_ids for each in lists)
