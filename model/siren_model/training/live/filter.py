"""A graph filter in closed form: low-rank ridge regression from a user's ratings to their likes.

It errs differently from the learned vectors, so the two together beat either, and its singular
vectors give training a start.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from siren_model.arrays import Floats
from siren_model.data.edges import Edges
from siren_model.data.kinds import Kinds
from siren_model.encoding.encoder import DISLIKE_INTEREST
from siren_model.training.graph import SparseMatrix
from siren_model.training.spectrum import SPARE_VECTORS, eigen, leading_vectors

DAMPING = 0.33  # the power of a user's and an item's degree that divides an edge
RIDGE = 2.0  # times the eigenvalue at RIDGE_PLACE
RIDGE_PLACE = 20
AVERSION = 2.0  # the target is 1 for a like, and minus this for the bottom of the scale


class Filter(NamedTuple):
    inputs: Floats  # [items, rank]: a user's vector is the direction of their sum of these
    outputs: Floats  # [items, rank]


def fit_filter(
    edges: Edges,
    vocabulary: Kinds,
    rank: int,
    *,
    dislikes: bool,
    iterations: int,
    near: Filter | None,
) -> tuple[Filter, Tensor]:
    """Also the spectrum [items, rank - 1]: unit rows, close for items that the same users rated.

    `near` is a filter of much the same edges, to start from.
    """
    shape, kind_weights = edges.shape, vocabulary.starting_weights[edges.kinds]
    interests = np.where(edges.liked, np.float32(1), np.float32(DISLIKE_INTEREST * dislikes))
    interests *= edges.strengths * kind_weights
    by_user, by_item = (
        ((np.bincount(side, interests, size) + 1) ** -DAMPING).astype(np.float32)
        for side, size in zip((edges.users, edges.items), shape, strict=True)
    )

    def matrix(values: Floats) -> SparseMatrix:
        entries = values * by_user[edges.users], edges.items, edges.offsets.astype(np.int32)
        return SparseMatrix(csr_array(entries, shape))

    graph = matrix(interests * by_item[edges.items])
    damping = torch.from_numpy(by_item)[:, None]
    basis = torch.randn(shape[1], rank + SPARE_VECTORS)
    if near is not None:
        basis[:, : near.inputs.shape[1]] = torch.tensor(near.inputs) / damping
    eigenvalues, basis, users = leading_vectors(graph, basis, rank, iterations)

    ridge = RIDGE * eigenvalues[min(RIDGE_PLACE, min(shape) // 4, rank - 1)] + 1e-3 * eigenvalues[0]
    targets = edges.liked * kind_weights - AVERSION * dislikes * edges.aversions
    outputs = matrix(targets.astype(np.float32)).transposed @ users / (eigenvalues + ridge)
    # As in EASE, an item may not predict itself: this is the leave-one-out correction.
    outputs /= 1 - (basis.square() @ (eigenvalues / (eigenvalues + ridge)))[:, None]
    inputs, outputs = _whitened(basis * damping, outputs, edges)
    spectrum = normalize((basis * eigenvalues.sqrt())[:, 1:], dim=1)  # the first is popularity
    return Filter(inputs.numpy(), outputs.numpy()), spectrum


def _whitened(inputs: Tensor, outputs: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
    """The same products, but any unit vector's scores have unit spread over the rated items."""
    shares = torch.from_numpy(np.bincount(edges.items, minlength=len(outputs)) / len(edges))
    centred = outputs - shares.float() @ outputs
    variances, axes = eigen((centred * shares.float()[:, None]).T @ centred)
    spreads = variances.clamp(min=1e-4 * float(variances[0]) + 1e-12).sqrt()
    return inputs @ (axes * spreads), centred @ (axes / spreads)
