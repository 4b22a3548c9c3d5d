import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siren_model.data import splitting
from support.synthetic import any_rows, ratings_of


@given(any_rows(), st.integers(2, 6))
def test_folds_are_even_and_hold_every_rating_out_once(rows, count):
    folds = np.array(list(splitting.folds(ratings_of(rows), count, seed=0)))
    assert (folds.sum(axis=0) == 1).all()
    assert np.ptp(folds.sum(axis=1)) <= 1


@given(st.lists(st.sampled_from([1.0, 2.0, 3.0, np.nan]), min_size=1), st.floats(0, 1))
def test_the_newest_share_is_dated_and_no_older_than_the_rest(times, share):
    ratings = ratings_of([(user, "x", 5, time) for user, time in enumerate(times)])
    held, dated = splitting.newest(ratings.times, share, seed=0), np.isfinite(ratings.times)
    assert held.sum() == round(share * dated.sum())
    assert ratings.times[held].min(initial=np.inf) >= ratings.times[dated & ~held].max(initial=0)


def test_equal_times_are_not_split_by_row_order():
    ratings = ratings_of([(user, "x", 5, 1000) for user in range(200)])
    assert 30 < splitting.newest(ratings.times, 0.5, seed=0)[:100].sum() < 70


def test_a_training_set_does_not_know_ids_that_only_the_test_set_has():
    ratings = ratings_of([("a", "old", 5, 1), ("b", "new", 5, 2)])
    train, test = splitting.split(ratings, splitting.newest(ratings.times, 0.5, seed=0))
    assert (train.user_ids, train.item_ids) == (["a"], ["old"])
    assert (test.user_ids, test.item_ids) == (["b"], ["new"])
