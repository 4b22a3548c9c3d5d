"""Ways to hold ratings out. Each gives a mask [rows] that is true for what is held out."""

from collections.abc import Iterator

import numpy as np

from siren_model.arrays import Floats, Mask
from siren_model.data.interactions import Interactions


def dated_share(ratings: Interactions) -> float:
    return int(np.isfinite(ratings.times).sum()) / max(len(ratings), 1)


def at_random(ratings: Interactions, share: float, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(len(ratings)) < round(share * len(ratings))


def newest(all_times: Floats, share: float, seed: int) -> Mask:
    """The newest `share` of the dated rows. Undated ones count as old.

    Ties at the cut fall at random, because a bulk load can give every rating the same time.
    """
    times = all_times[np.isfinite(all_times)]
    count = round(share * len(times))
    if not count:
        return np.zeros(len(all_times), np.bool_)
    cut = np.partition(times, -count)[-count]
    held: Mask = all_times > cut
    tied = np.flatnonzero(all_times == cut)
    held[np.random.default_rng(seed).choice(tied, count - held.sum(), replace=False)] = True
    return held


def folds(ratings: Interactions, count: int, seed: int) -> Iterator[Mask]:
    """Cross-validation: `count` masks of equal size, which hold every rating out once."""
    fold_of = np.random.default_rng(seed).permutation(len(ratings)) % count
    return (fold_of == fold for fold in range(count))


def split(ratings: Interactions, held: Mask) -> tuple[Interactions, Interactions]:
    """A training set and a test set as two files would give them: each knows only its own ids."""
    return ratings.select(~held).compact(), ratings.select(held).compact()
