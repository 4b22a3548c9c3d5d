"""Whether an item comes back after an event is learnt from the data."""

import numpy as np
import pytest

from siren_model.data.kinds import BUILT_IN
from siren_model.data.popularity import DAY
from siren_model.ranking.lists import recommend_users
from siren_model.ranking.scorer import Scorer
from support.models import fit, history_of, list_for
from support.synthetic import interactions_of

END = 100 * DAY


def shop(*, repeats, raters=0):
    """People view items of their camp, and buy what they cart. With `repeats`, time and again."""
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        items = 2 * random.permutation(40)[:12] + user % 2
        for item, time in zip(items, random.uniform(0, END - DAY, 12), strict=True):
            rows.append((user, item, "view", time))
            if random.random() < 0.3:
                rows += [(user, item, "cart", time + 600), (user, item, "purchase", time + DAY)]
                again = np.arange(time + 15 * DAY, END, 15 * DAY) if repeats else ()
                rows += [(user, item, "purchase", later) for later in again]
    for user in range(1000, 1000 + raters):  # whose first event comes last
        rows += [(user, item, 5, item * DAY) for item in range(0, 12, 2)] + [
            (user, 20, "cart", END)
        ]
    return interactions_of(rows)


def test_people_who_had_only_rated_before_their_first_event_are_learnt_from():
    assert fit(shop(repeats=False, raters=30), "live.epochs=1").weights["own.output"].any()


@pytest.mark.parametrize("repeats", [False, True])
def test_a_carted_item_leads_and_a_bought_one_returns_only_where_people_repeat(repeats):
    scorer = Scorer(fit(shop(repeats=repeats), "live.epochs=4"))
    given = {0: "cart", 2: "purchase", 4: "view", 6: "hide", 8: "return"}
    history = history_of(scorer, given, [END - days * DAY for days in (1.5, 15, 30, 9, 9)])
    answer = list_for(scorer, history)
    assert "0" in answer.item_ids[:2]
    assert ("2" in answer.item_ids) == repeats
    assert not {"4", "6", "8"} & set(answer.item_ids)
    reason = answer.reasons[answer.item_ids.index("0")][0]
    assert (reason.item_id, reason.kind) == ("0", "cart")


@pytest.mark.parametrize("dated", [False, True])
def test_on_a_site_with_only_views_what_was_viewed_does_not_fill_the_list(dated):
    random = np.random.default_rng(0)
    rows = [
        (
            user,
            2 * random.integers(30) + user % 2,
            "view",
            random.uniform(0, END) if dated else np.nan,
        )
        for user in range(150)
        for _ in range(20)
    ]
    data = interactions_of(rows)
    lists = recommend_users(fit(data, "live.epochs=4"), data, data.user_ids, 10)
    viewed = [np.isin(each.positions, data.history(u).items).sum() for u, each in enumerate(lists)]
    assert np.mean(viewed) < 0.5


def test_a_kind_that_says_nothing_of_taste_loses_its_weight():
    random = np.random.default_rng(0)
    rows = [(u, 2 * i + u % 2, "click") for u in range(300) for i in random.permutation(30)[:8]]
    rows += [(u, i, "view") for u in range(300) for i in random.permutation(60)[:8]]
    weights = fit(interactions_of(rows)).weights["kind_weights"]
    assert weights[BUILT_IN.code("view")] < 0.5 * weights[BUILT_IN.code("click")]
