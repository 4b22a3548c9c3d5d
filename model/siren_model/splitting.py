"""Ways to hold ratings out. Each gives a mask [ratings] for `Ratings.select`, true if held out."""

from collections.abc import Iterator

import numpy as np

from siren_model.arrays import Mask
from siren_model.ratings import Ratings


def dated_share(ratings: Ratings) -> float:
    return int(np.isfinite(ratings.times).sum()) / max(len(ratings), 1)


def at_random(ratings: Ratings, share: float, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(len(ratings)) < round(share * len(ratings))


def newest(ratings: Ratings, share: float, seed: int) -> Mask:
    """The newest `share` of the dated ratings. Undated ones count as old.

    Ties at the cut fall at random, because a bulk load can give every rating the same time.
    """
    times = ratings.times[np.isfinite(ratings.times)]
    count = round(share * len(times))
    if not count:
        return np.zeros(len(ratings), np.bool_)
    cut = np.partition(times, -count)[-count]
    held: Mask = ratings.times > cut
    tied = np.flatnonzero(ratings.times == cut)
    held[np.random.default_rng(seed).choice(tied, count - held.sum(), replace=False)] = True
    return held


def folds(ratings: Ratings, count: int, seed: int) -> Iterator[Mask]:
    """Cross-validation: `count` masks of equal size, which hold every rating out once."""
    fold_of = np.random.default_rng(seed).permutation(len(ratings)) % count
    return (fold_of == fold for fold in range(count))


def split(ratings: Ratings, held: Mask) -> tuple[Ratings, Ratings]:
    """A training set and a test set as two files would give them: each knows only its own ids."""
    train, test = (
        Ratings.from_codes(
            user_ids=part.user_ids,
            item_ids=part.item_ids,
            users=part.users,
            items=part.items,
            values=part.values,
            times=part.times,
            scale=part.scale,
        )
        for part in (ratings.select(~held), ratings.select(held))
    )
    return train, test
