"""The one meaning of ratings and events, and the counts that follow from it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siren_model.data import splitting
from siren_model.data.feedback import sentiment
from siren_model.data.kinds import LEVELS, Kinds
from siren_model.data.popularity import ALL_TIME, DAY, Popularity
from siren_model.data.replay import LAG, Replay
from siren_model.data.scale import Scale
from siren_model.data.trend import Trend
from siren_model.errors import InputError
from support.synthetic import STARS, interactions_of

ROWS = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.integers(0, 5),
        st.sampled_from([*LEVELS, 1, 3, 5]),
        st.integers(1, 30).map(lambda day: day * DAY),
    ),
    min_size=10,
    max_size=60,
)


@pytest.mark.parametrize(
    ("story", "kind", "sign", "blocks"),
    [
        ("purchase view", "purchase", 1, False),
        ("view cart", "cart", 1, False),
        ("purchase return", "return", -1, True),
        ("return view cart", "return", -1, True),
        ("purchase return purchase", "purchase", 1, False),
        ("dislike like", "like", 1, False),
        ("play skip", "skip", -1, False),
        ("skip play", "play", 1, False),
        ("like skip", "like", 1, False),
        ("hide", "hide", 0, True),
        ("view hide purchase", "purchase", 1, True),
        ("1 purchase", "rating", -1, True),
        ("3", "rating", 0, True),
    ],
)
def test_what_happened_to_an_item_makes_one_edge(story, kind, sign, blocks):
    steps = [int(step) if step.isdigit() else step for step in story.split()]
    data = interactions_of([("u", "i", step, time) for time, step in enumerate(steps)])
    edges = data.edges
    assert data.vocabulary.names[edges.kinds.item()] == kind
    assert int(edges.liked.item()) - int(edges.aversions.item() > 0) == sign
    assert edges.blocks.item() == blocks


def test_without_times_a_return_outweighs_its_purchase():
    assert interactions_of([("u", "i", "return"), ("u", "i", "purchase")]).edges.blocks.all()


def test_only_ratings_below_the_middle_are_dislikes():
    said = [sentiment(stars, Scale(0.5, 5, 3.5)) for stars in (0.5, 2.5, 3, 3.5, 4)]
    assert said == ["dislike", "dislike", "neutral", "neutral", "like"]
    assert [sentiment(thumb, Scale(0, 1, 0.5)) for thumb in (0, 1)] == ["dislike", "like"]
    assert sentiment(2, Scale(1, 5, 1.5)) == "like"


def test_an_added_kind_starts_from_its_base():
    kinds = Kinds.parse("refund=return follow=bookmark")
    edges = interactions_of([("u", "a", "refund"), ("u", "b", "follow")], STARS, kinds).edges
    assert (edges.blocks.tolist(), edges.liked.tolist()) == ([True, False], [False, True])
    assert kinds.codes_in(Kinds())[kinds.code("follow")] == Kinds().code("bookmark")
    for wrong in ("follow", "view=like", "follow=subscribe", "a=like a=cart", "Ä=like"):
        with pytest.raises(InputError):
            Kinds.parse(wrong)


@given(ROWS)
def test_training_and_serving_read_the_same_edges(rows):
    data = interactions_of(rows)
    for user in range(len(data.user_ids)):
        edges, history = data.edges.of_users(user, user + 1), data.history(user)
        for name in ("items", "kinds", "liked", "aversions", "strengths", "times", "blocks"):
            np.testing.assert_array_equal(getattr(edges, name), getattr(history, name))


@given(ROWS)
def test_a_replay_has_the_counts_of_all_that_came_before_and_nothing_later(rows):
    data = interactions_of(rows)
    replay = Replay(data, data.times > 12 * DAY)
    counter = replay.live_counts() if replay.held.any() else None
    for time in np.unique(data.times[replay.held]):
        expected = Popularity.of(data.select(data.times <= time - LAG).edges)
        expected.advance(time)
        np.testing.assert_allclose(counter.advance(time, time).counts, expected.counts, atol=1e-9)


def test_a_success_is_a_new_item_a_step_further_or_a_repeat_purchase():
    story = "a:view b:view a:view a:cart a:cart a:purchase a:purchase c:hide c:view d:skip e:view"
    rows = [("u", *step.split(":"), time) for time, step in enumerate(story.split())]
    data = interactions_of([*rows, ("newcomer", "a", "view", 20)])
    replay = Replay(data, splitting.newest(data.times, 1.0, seed=0))
    assert data.times[replay.successes].tolist() == [1, 3, 5, 6, 10]
    assert replay.is_new(replay.successes).tolist() == [True, False, False, False, True]
    assert len(replay.history_before(replay.successes[0]).items) == 1


def test_neither_a_stray_date_nor_a_crowd_of_empty_accounts_sets_the_trend():
    random = np.random.default_rng(0)
    usual = [
        (u, int(i), 5, random.uniform(0, 9 * DAY)) for u in range(60) for i in random.zipf(1.5, 9)
    ]
    late = [("one", item, 5, 3000 * DAY) for item in ("x", "y", "z", "w")]
    crowd = [(f"empty{n}", "pushed", 5, 3000 * DAY) for n in range(300)]
    data = interactions_of(usual + late + crowd)
    popularity = Popularity.of(data.edges)
    assert popularity.present < 10 * DAY
    assert popularity.counts[ALL_TIME, data.item_ids.index("pushed")] == pytest.approx(3)
    best = np.argsort(-Trend(weight=0.9).of(popularity))[:5]
    assert all(data.item_ids[item].isdigit() for item in best)
