"""Top-K accuracy, list by list.

`hits` is [lists, K], true where the item at that rank is relevant. `relevant` is [lists], the
number of items that each should find, and at least 1.
"""

import math

import numpy as np

from siren_model.arrays import Floats, Ints, Mask


def precision(hits: Mask) -> Floats:
    """P@K: [lists]."""
    shares: Floats = hits.mean(axis=1)
    return shares


def recall(hits: Mask, relevant: Ints) -> Floats:
    """R@K: [lists]."""
    shares: Floats = hits.sum(axis=1) / relevant
    return shares


def dcg(hits: Mask) -> Floats:
    """DCG@K, where rank k is worth 1 / log2(k + 1): [lists]."""
    gains: Floats = hits @ _discounts(hits.shape[1])
    return gains


def ndcg(hits: Mask, relevant: Ints) -> Floats:
    """nDCG@K = DCG@K / IDCG@K: [lists]."""
    k = hits.shape[1]
    return dcg(hits) / _discounts(k).cumsum()[relevant.clip(max=k) - 1]


def standard_error(values: Floats) -> float:
    """Of their mean."""
    return float(values.std()) / math.sqrt(max(len(values) - 1, 1))


def _discounts(k: int) -> Floats:
    discounts: Floats = 1 / np.log2(np.arange(k) + 2)
    return discounts
