"""Small sets of ratings whose right answer is known."""

import numpy as np
from hypothesis import strategies as st

from siren_model.data.interactions import Interactions
from siren_model.data.kinds import BUILT_IN, RATING
from siren_model.data.scale import Scale

STARS = Scale(1, 5, 3.5)


def ratings_of(rows, scale=STARS):
    """From (user, item, rating) or (user, item, rating, time) tuples."""
    return interactions_of(rows, scale)


def interactions_of(rows, scale=STARS, vocabulary=BUILT_IN):
    """As `ratings_of`, where the name of an event may stand in place of a rating."""
    user_ids, users = np.unique([str(row[0]) for row in rows], return_inverse=True)
    item_ids, items = np.unique([str(row[1]) for row in rows], return_inverse=True)
    is_event = [isinstance(row[2], str) for row in rows]
    pairs = list(zip(rows, is_event, strict=True))
    return Interactions.from_codes(
        user_ids=user_ids.tolist(),
        item_ids=item_ids.tolist(),
        users=users,
        items=items,
        kinds=np.array([vocabulary.code(row[2]) if event else RATING for row, event in pairs]),
        values=np.array([1 if event else row[2] for row, event in pairs], float),
        times=np.array([row[3] if len(row) > 3 else np.nan for row in rows], float),
        scale=scale,
        vocabulary=vocabulary,
    )


def camp_rows(users=60, items=40, seed=0):
    """Even users like even items and dislike odd ones; odd users do the opposite."""
    random = np.random.default_rng(seed)
    return [
        (user, item, 5 if own else 1)
        for user in range(users)
        for item in range(items)
        if random.random() < (0.5 if (own := user % 2 == item % 2) else 0.15)
    ]


def any_rows(users=6, items=8):
    """A Hypothesis strategy for `ratings_of`, with repeated pairs."""
    row = st.tuples(st.integers(0, users - 1), st.integers(0, items - 1), st.integers(1, 5))
    return st.lists(row, min_size=1, max_size=users * items)
