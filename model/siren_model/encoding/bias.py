"""The part of a score that is the same for every user."""

from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Mask
from siren_model.data.edges import Edges
from siren_model.data.popularity import Popularity

SMOOTHING = 0.1  # likes
SHUNNED_SHARE = 0.9  # of an item's edges; the others are neutral


class FixedTerms(NamedTuple):
    """What training knows of an item: the terms, or their weights."""

    popularity: float = 0.0  # log(likes + 1)
    approval: float = 0.0  # log of the share of likes, among likes and dislikes
    novelty: float = 0.0  # 1 for an item that training saw no edge of


def fixed_terms(edges: Edges) -> Floats:
    """[items, 3] float32, in the order of `FixedTerms`."""
    popularity = np.log1p(edges.likes)
    approval = popularity - np.log1p(edges.likes + _dislikes(edges))
    novelty = np.bincount(edges.items, minlength=edges.shape[1]) == 0
    return np.stack([popularity, approval, novelty], axis=1).astype(np.float32)


def live_terms(popularity: Popularity) -> Floats:
    """[half-lives + 1, positions] float32: the log of each count, and 0 for an item with none."""
    counts = popularity.counts.astype(np.float32).clip(1e-9)
    terms: Floats = np.log(counts / SMOOTHING + 1)
    return terms


def shunned(edges: Edges) -> Mask:
    """[items]: disliked by all who rated it."""
    dislikes, total = _dislikes(edges), np.bincount(edges.items, minlength=edges.shape[1])
    found: Mask = (edges.likes == 0) & (dislikes > SHUNNED_SHARE * total)
    return found


def _dislikes(edges: Edges) -> Floats:
    return np.bincount(edges.items[edges.aversions > 0], minlength=edges.shape[1]).astype(float)
