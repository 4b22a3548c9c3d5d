"""The ranking function, against brute force."""

import copy
import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from siren_model.data.kinds import BUILT_IN
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions, OptionError
from siren_model.ranking.rank import favourites, page_in_steps, rank, rank_in_steps
from siren_model.ranking.request import Request, check
from siren_model.ranking.scorer import Scorer
from siren_model.ranking.steps import finish
from siren_model.search.index import EXACT_UP_TO
from support.scorers import VectorScorer, history_of

INDEXED, DESCRIBED, BARE = 40, 6, 4
SIZE = INDEXED + DESCRIBED + BARE
FILTERS = {
    "price < 3": lambda n: n % 10 < 3,
    "price != 4": lambda n: n % 10 != 4,
    'brand == "1"': lambda n: n % 7 == 1,
    '"even" in categories': lambda n: n % 2 == 0,
    "price > 99": lambda n: False,
}


def values_of(n):
    categories = ["odd" if n % 2 else "even", *(["third"] if n % 3 == 0 else [])]
    return {"price": [n % 10], "brand": [str(n % 7)] if n % 7 else [], "categories": categories}


def catalogue_of(scorer):
    catalogue, items = Catalogue(scorer.positions), range(len(scorer.positions))
    values = list(map(values_of, items))
    catalogue.update(
        np.array(items),
        available=[n % 11 != 5 for n in items],
        categories=[each.pop("categories") for each in values],
        attributes=[{name: v[0] for name, v in each.items() if v} for each in values],
    )
    return catalogue


SMALL = VectorScorer.random(INDEXED, DESCRIBED, BARE)
CATALOGUE = catalogue_of(SMALL)


def listed(scorer=SMALL, user="1", feedback=None, share=0.0, fields=None, **options):
    request = Request(ListOptions(**options), history_of(feedback or {}), user, **fields or {})
    return rank(scorer, CATALOGUE, [request], new_item_share=share)[0]


def brute_force(scorer, request, feedback):
    """All that a list holds but for its pins, in order; and the pins that hold."""
    options, size, item = request.options, len(scorer.positions), request.similar_to
    kinds = {n: each for n, each in feedback.items() if isinstance(each, str)}
    blocked = {n for n in feedback if kinds.get(n, "hide") in ("hide", "dislike")}

    def has(n, names):
        return n in kinds and bool({kinds[n], "any"} & set(names))

    eligible = [
        n
        for n in (range(size) if request.candidates is None else set(request.candidates.tolist()))
        if n % 11 != 5 and n != item and n not in blocked and str(n) not in options.exclude
        if not options.filter or FILTERS[options.filter](n)
        if not options.with_event or has(n, options.with_event)
        if not has(n, options.without_event)
    ]
    (query,) = scorer.queries([request.user_id], [request.history])
    scores, everything = [], np.arange(len(scorer.all_vectors))
    if item is not None and scorer.is_known(item):
        directions = scorer.all_vectors / np.linalg.norm(scorer.all_vectors, axis=1)[:, None]
        scores = (directions @ directions[item] * np.where(everything < INDEXED, 1, 0.5))[:-1]
    elif query and item is None:
        scores = scorer.scores(query, everything)

    def order(n):
        factor = math.prod(boost.factor for boost in options.boosts if FILTERS[boost.filter](n))
        is_shunned = n < len(scorer.shunned) and scorer.shunned[n]
        if n >= len(scores):
            trend = scorer.trending[n] if n < len(scorer.trending) else 0
            return is_shunned, 1, -trend * factor, -factor, n
        if item is None:
            return is_shunned, 0, -float(scores[n]) - math.log(factor)
        return is_shunned, 0, -float(scores[n]) * factor ** np.sign(scores[n])

    pins = {int(pin.item_id): pin.position for pin in options.pins}
    pins = {n: position for n, position in pins.items() if n in eligible and position <= options.k}
    taken, counts = [], Counter()
    for n in [*pins, *sorted(set(eligible) - set(pins), key=order)]:
        keys = [(name, value) for name in options.max_per for value in values_of(n)[name]]
        if n in pins or all(counts[key] < options.max_per[key[0]] for key in keys):
            counts.update(keys)
            taken.append(n)
            if len(taken) == options.k:
                break
    return taken[len(pins) :], pins


ITEM = st.integers(0, SIZE - 1)
KINDS = st.lists(st.sampled_from(["view", "cart", "any"]), max_size=2)
FEEDBACK = st.dictionaries(ITEM, st.sampled_from([1, 5, "view", "cart", "hide", "dislike"]))
BOOST = st.fixed_dictionaries(
    {"filter": st.sampled_from(list(FILTERS)), "factor": st.sampled_from([0.01, 0.7, 3, 1e4])}
)
PINS = st.lists(
    st.fixed_dictionaries({"item_id": st.integers(0, SIZE), "position": st.integers(1, 8)}),
    max_size=3,
    unique_by=(lambda pin: pin["item_id"], lambda pin: pin["position"]),
)
OPTIONS = st.fixed_dictionaries(
    {"k": st.integers(1, 12) | st.just(60)},
    optional={
        "filter": st.sampled_from(list(FILTERS)),
        "exclude": st.lists(ITEM, max_size=5),
        "boosts": st.lists(BOOST, max_size=4),
        "pins": PINS,
        "max_per": st.dictionaries(st.sampled_from(list(values_of(0))), st.integers(1, 4)),
        "with_event": st.just([]) | KINDS,
        "without_event": KINDS,
    },
).map(ListOptions.model_validate)
FIELDS = st.sampled_from(["", "1", "2"]).flatmap(
    lambda user: st.fixed_dictionaries(
        {"user_id": st.just(user)},
        optional={
            "similar_to": ITEM,
            "candidates": st.none() | st.lists(ITEM).map(lambda some: np.array(some, int)),
        },
    )
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(OPTIONS, FEEDBACK, FIELDS), min_size=1, max_size=2), st.sets(ITEM))
def test_a_list_under_any_rules_agrees_with_brute_force(asked, shunned):
    scorer = copy.copy(SMALL)
    scorer.shunned = np.isin(np.arange(INDEXED), list(shunned))
    requests = [Request(options, history_of(given), **fields) for options, given, fields in asked]
    lists = rank(scorer, CATALOGUE, requests)
    for request, (_, feedback, _), ranked in zip(requests, asked, lists, strict=True):
        expected, pins = brute_force(scorer, request, feedback)
        for item, position in sorted(pins.items(), key=lambda pin: pin[1]):
            expected.insert(position - 1, item)
        assert ranked.item_ids == list(map(str, expected))
        assert (np.diff(ranked.scores) <= 0).all()
        assert ranked.is_short == (len(expected) < request.options.k)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(OPTIONS, FEEDBACK, FIELDS, st.sampled_from([0, 0.5]), st.booleans())
def test_no_reordering_breaks_a_rule_or_shortens_a_list(options, feedback, fields, variety, chose):
    scorer = copy.copy(SMALL)
    scorer.new_items = np.arange(INDEXED, INDEXED + DESCRIBED)
    options = options.replace(diversity=variety, interests=["third", "odd"] if chose else [])
    request = Request(options, history_of(feedback), lean=True, **fields)
    (ranked,) = rank(scorer, CATALOGUE, [request], new_item_share=0.3)
    _, pins = brute_force(scorer, request, feedback)
    request.options = options.replace(k=SIZE, max_per={}, pins=[])
    eligible, _ = brute_force(scorer, request, feedback)
    items = ranked.positions.tolist()
    assert len(set(items)) == len(items)
    assert set(pins) <= set(items) <= set(eligible)
    assert options.max_per or len(items) == min(options.k, len(eligible))
    for name, most in options.max_per.items():
        counts = Counter(value for n in items if n not in pins for value in values_of(n)[name])
        assert max(counts.values(), default=0) <= most


@pytest.fixture(scope="module")
def large():
    scorer = VectorScorer.random(EXACT_UP_TO + 1, described=50)
    scorer.live_bias[[100, 202, -1]] = 25
    assert scorer.model.indexes["items"].probes
    return scorer, catalogue_of(scorer)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"filter": "price < 3", "max_per": {"price": 8}},
        {"boosts": [{"filter": 'brand == "1"', "factor": 9}, {"filter": "price < 3", "factor": 9}]},
    ],
)
def test_a_large_index_honours_the_terms_that_are_not_in_it(large, options):
    (scorer, catalogue), found = large, []
    for user in range(1, 4):
        best = np.argsort(-scorer.all_vectors @ scorer.users[user]).tolist()
        feedback = dict.fromkeys(best[:80], "view") | {12: "cart"}
        request = Request(ListOptions(**options), history_of(feedback), str(user))
        (ranked,) = rank(scorer, catalogue, [request])
        assert {12, 100, 202, len(best) - 1} - set(best[:80]) <= set(ranked.positions)
        found += np.isin(brute_force(scorer, request, feedback)[0], ranked.positions).tolist()
    assert np.mean(found) >= 0.95


def test_a_heavy_request_takes_many_steps_in_little_memory(large):
    scorer, catalogue = large
    options = ListOptions(k=500, diversity=0.5, explain=True)
    request = Request(options, history_of(dict.fromkeys(range(25_000), 5)), "1")
    tracemalloc.start()
    steps = sum(1 for _ in rank_in_steps(scorer, catalogue, [request]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert steps > 500
    assert peak < 30 * 2**20  # all the shares at once would take 50 MB


def test_items_may_be_added_between_the_steps_of_a_list():
    scorer = VectorScorer.random(INDEXED, DESCRIBED, BARE)
    catalogue, boosts = catalogue_of(scorer), [{"filter": "price < 3", "factor": 2}]
    options = ListOptions(k=60, filter="price != 4", boosts=boosts, max_per={"brand": 3})
    steps, before = rank_in_steps(scorer, catalogue, [Request(options, user_id="1")]), []
    with pytest.raises(StopIteration) as end:  # noqa: PT012
        while True:
            next(steps)
            before.append(len(scorer.positions))
            added = scorer.positions.add([f"{len(before)}-{n}" for n in range(30)])
            catalogue.update(added, attributes=[{"price": 1, "brand": "1"}] * 30)
            scorer.trending = np.ones(len(scorer.positions))
    assert len(before) > 3
    assert end.value.value[0].positions.max() < SIZE


@pytest.mark.parametrize("k", [1, 3, 20])
def test_new_items_get_their_share_of_places_at_any_length(k):
    scorer = copy.copy(SMALL)
    scorer.new_items = np.array([41, 42, 43, 44])
    scorer.live_bias = np.where(np.arange(INDEXED + DESCRIBED) < INDEXED, 0, -99).astype("f")
    lists = [listed(scorer, str(user), share=0.1, k=k).positions for user in range(1, 400)]
    assert np.isin(lists, scorer.new_items).mean() == pytest.approx(0.1, abs=0.03)
    assert k < 20 or not np.isin(lists, scorer.new_items)[:, :2].any()
    assert listed(scorer, "1", share=0.1, k=k).positions.tolist() == lists[0].tolist()


def test_a_new_item_keeps_a_higher_place_that_it_has_earned():
    scorer = copy.copy(SMALL)
    scorer.new_items = np.array([41, 42])
    scorer.live_bias = np.where(np.arange(INDEXED + DESCRIBED) == 42, 99, 0).astype("f")
    items = listed(scorer, share=0.1).item_ids
    assert (items[0], "41" in items, len(items)) == ("42", True, 20)


def test_a_viewer_leans_a_list_to_their_taste_and_a_baseline_does_not():
    def taste(**fields):
        lists = [listed(user=str(n), k=5, fields=fields).positions for n in range(1, 40)]
        known = [each[SMALL.has_vector(each)] for each in lists]
        return np.mean([(SMALL.vectors(e) @ SMALL.users[n]).mean() for n, e in enumerate(known, 1)])

    for fields in ({"trending": True}, {"similar_to": 3}):
        assert taste(**fields, lean=True) > taste(**fields) + 0.3
    assert listed(fields={"trending": True}).item_ids == listed(user="").item_ids


def test_a_newcomer_gets_each_chosen_category_in_turn():
    items = listed(user="", k=40, interests=["third", "odd", "no such"]).positions.tolist()
    chosen = [n for n in range(SIZE) if (n % 2 or n % 3 == 0) and n % 11 != 5]
    assert set(items[: len(chosen)]) == set(chosen)
    assert len(items) == 40
    assert (items[0] % 3, items[1] % 2) == (0, 1)
    with_taste = [listed(k=8, interests=each).positions % 3 == 0 for each in ([], ["third"])]
    assert with_taste[1].sum() > with_taste[0].sum()


def test_diversity_lowers_the_likeness_within_a_list():
    def likeness(diversity):
        vectors = SMALL.vectors(listed(k=6, diversity=diversity).positions)
        directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return (directions @ directions.T).mean()

    assert likeness(0.9) < likeness(0) - 0.05


def test_reasons_are_the_largest_shares_among_likes_and_name_their_kind():
    feedback = {1: 5, 2: "purchase", 3: "like", 4: 4, 6: 1, 7: "dislike"}
    ranked = listed(feedback=feedback, explain=True, k=SIZE, pins=[{"item_id": 9, "position": 1}])
    for item, reasons in zip(ranked.positions, ranked.reasons, strict=True):
        expected = []
        if item != 9 and SMALL.has_vector(item):
            shares = {n: SMALL.all_vectors[n] @ SMALL.all_vectors[item] for n in (1, 2, 3, 4)}
            expected = [n for n in sorted(shares, key=shares.get, reverse=True) if shares[n] > 0]
        kinds = {2: "purchase", 3: "like"}
        assert [(each.item_id, each.kind) for each in reasons] == [
            (str(n), kinds.get(n, "rating")) for n in expected[:3]
        ]


def test_a_page_has_no_item_twice_and_keeps_scarce_and_pinned_items_in_their_rows():
    history = history_of({1: "cart", 2: "cart", 3: 5, 4: "view"})
    top = listed(feedback={1: "cart", 2: "cart", 3: 5}).item_ids[2]
    rows = [
        Request(ListOptions(k=10), history, "1"),
        Request(ListOptions(k=10), history, "1", similar_to=3, lean=True),
        Request(ListOptions(k=10, pins=[{"item_id": top, "position": 2}]), history, trending=True),
        Request(ListOptions(with_event=["cart"]), history, "1"),
    ]
    page = [each.item_ids for each in finish(page_in_steps(SMALL, CATALOGUE, rows))]
    assert len({item for row in page for item in row}) == sum(map(len, page)) == 32
    assert (page[2][1], set(page[3])) == (top, {"1", "2"})
    assert favourites(SMALL, history, 9).tolist() == [3, 2, 1, 4]


def test_workers_that_met_new_items_in_another_order_agree():
    lists = []
    for names in (["b", "c", "a", "d"], ["d", "a", "c", "b"]):
        scorer = Scorer(None)
        scorer.positions.add(names)
        scorer.trending = np.array([name in "cd" for name in names], float)
        (ranked,) = rank(scorer, Catalogue(scorer.positions), [Request(ListOptions(k=3))])
        lists.append(ranked.item_ids)
    assert lists == [["c", "d", "a"]] * 2


def test_a_request_narrows_a_placement_and_cannot_lift_its_rules():
    saved = ListOptions(
        k=30, filter="price < 3", category=["even"], exclude=[0], max_per={"price": 3}
    )
    asked = ListOptions(filter="price > 0", category=["third", "odd"], max_per={"price": 9})
    options = asked.within(saved)
    assert (options.k, options.max_per, options.exclude) == (30, {"price": 3}, ["0"])
    assert set(rank(SMALL, CATALOGUE, [Request(options)])[0].item_ids) == {"12", "42"}
    assert options.attributes == {"price", "categories"}
    assert ListOptions(k=5, filter="").within(saved).condition == saved.condition
    other = saved.replace(filter="price < 4")
    assert len({asked.digest, options.digest, asked.within(other).digest}) == 3


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"filter": "cost < 3"}, "filter"),
        ({"boosts": '[{"filter": "brand > 1", "factor": 2}]'}, "boosts.0.filter"),
        ({"max_per": '{"maker": 1}'}, "max_per"),
        ({"without_event": ["any", "buy"]}, "without_event"),
    ],
)
def test_an_option_that_the_catalogue_cannot_answer_is_named(options, field):
    with pytest.raises(OptionError) as caught:
        check(ListOptions(**options), CATALOGUE.types, BUILT_IN)
    assert caught.value.field == field


@pytest.mark.parametrize("factor", [0, -1, math.nan, math.inf])
def test_a_factor_is_positive_and_finite(factor):
    with pytest.raises(ValidationError):
        ListOptions(boosts=[{"filter": "price < 3", "factor": factor}])
