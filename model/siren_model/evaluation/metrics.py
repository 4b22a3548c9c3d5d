"""Top-K accuracy, user by user. Held-out likes are the relevant items.

`hits` is [users, K], true where the item at that rank is relevant. `relevant` is [users], the
number of each user's held-out likes, and at least 1.
"""

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.interactions import Interactions


def held_out_likes(held_out: Interactions) -> Ints:
    """[all users]: how many items are relevant to each. Only users with some are scored."""
    return np.bincount(held_out.users[held_out.liked], minlength=len(held_out.user_ids))


def held_out_values(held_out: Interactions, users: Ints, lists: Ints) -> Floats:
    """[users, K]: the held-out rating of each listed item, or NaN where there is none.

    `users` [users] and `lists` [users, K] use the codes of `held_out`; -1 is any other item.
    """
    if not len(held_out):
        return np.full(lists.shape, np.nan)
    size = len(held_out.item_ids)
    pairs = held_out.users.astype(np.int64) * size + held_out.items
    listed = users.astype(np.int64)[:, None] * size + lists
    rows = np.searchsorted(pairs, listed).clip(max=len(pairs) - 1)
    return np.where((pairs[rows] == listed) & (lists >= 0), held_out.values[rows], np.nan)


def precision(hits: Mask) -> Floats:
    """P@K: [users]."""
    shares: Floats = hits.mean(axis=1)
    return shares


def recall(hits: Mask, relevant: Ints) -> Floats:
    """R@K: [users]."""
    shares: Floats = hits.sum(axis=1) / relevant
    return shares


def ndcg(hits: Mask, relevant: Ints) -> Floats:
    """nDCG@K = DCG@K / IDCG@K, where rank k is worth 1 / log2(k + 1): [users]."""
    k = hits.shape[1]
    discounts = 1 / np.log2(np.arange(k) + 2)
    ratios: Floats = (hits * discounts).sum(axis=1) / discounts.cumsum()[relevant.clip(max=k) - 1]
    return ratios
