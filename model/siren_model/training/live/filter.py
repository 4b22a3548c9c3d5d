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
from siren_model.data.interactions import Interactions
from siren_model.encoding.encoder import DISLIKE_INTEREST, aversion
from siren_model.training.graph import SparseMatrix

DAMPING = 0.33  # the power of a user's and an item's degree that divides an edge
RIDGE = 2.0  # times the eigenvalue at RIDGE_PLACE
RIDGE_PLACE = 20
AVERSION = 2.0  # the target is 1 for a like, and minus this for the bottom of the scale
ITERATIONS = 3
NEAR_ITERATIONS = 2
SPARE_VECTORS = 32  # speed up the convergence of those that are kept


class Filter(NamedTuple):
    inputs: Floats  # [items, rank]: a user's vector is the direction of their sum of these
    outputs: Floats  # [items, rank]


def fit_filter(
    ratings: Interactions, rank: int, *, dislikes: bool, near: Filter | None
) -> tuple[Filter, Tensor]:
    """Also the spectrum [items, rank - 1]: unit rows, close for items that the same users rated.

    `near` is a filter of much the same ratings, to start from.
    """
    shape = len(ratings.user_ids), len(ratings.item_ids)
    edges = np.where(ratings.liked, np.float32(1), np.float32(DISLIKE_INTEREST * dislikes))
    by_user, by_item = (
        ((np.bincount(side, edges, size) + 1) ** -DAMPING).astype(np.float32)
        for side, size in zip((ratings.users, ratings.items), shape, strict=True)
    )

    def matrix(values: Floats) -> SparseMatrix:
        entries = values * by_user[ratings.users], ratings.items, ratings.offsets.astype(np.int32)
        return SparseMatrix(csr_array(entries, shape))

    graph = matrix(edges * by_item[ratings.items])
    damping = torch.from_numpy(by_item)[:, None]
    basis = torch.randn(shape[1], rank + SPARE_VECTORS)
    if near is not None:
        basis[:, : near.inputs.shape[1]] = torch.tensor(near.inputs) / damping
    for _ in range(ITERATIONS if near is None else NEAR_ITERATIONS):
        basis = _orthonormal(graph.transposed @ (graph @ normalize(basis, dim=0)))
    users = graph @ basis
    eigenvalues, rotation = (each[..., :rank] for each in _eigen(users.T @ users))
    basis, users = basis @ rotation, users @ rotation

    ridge = RIDGE * eigenvalues[min(RIDGE_PLACE, min(shape) // 4, rank - 1)] + 1e-3 * eigenvalues[0]
    targets = ratings.liked - AVERSION * dislikes * aversion(ratings.values, ratings.scale)
    outputs = matrix(targets.astype(np.float32)).transposed @ users / (eigenvalues + ridge)
    # As in EASE, an item may not predict itself: this is the leave-one-out correction.
    outputs /= 1 - (basis.square() @ (eigenvalues / (eigenvalues + ridge)))[:, None]
    inputs, outputs = _whitened(basis * damping, outputs, ratings)
    spectrum = normalize((basis * eigenvalues.sqrt())[:, 1:], dim=1)  # the first is popularity
    return Filter(inputs.numpy(), outputs.numpy()), spectrum


def _whitened(inputs: Tensor, outputs: Tensor, ratings: Interactions) -> tuple[Tensor, Tensor]:
    """The same products, but any unit vector's scores have unit spread over the rated items."""
    shares = torch.from_numpy(np.bincount(ratings.items, minlength=len(outputs)) / len(ratings))
    centred = outputs - shares.float() @ outputs
    variances, axes = _eigen((centred * shares.float()[:, None]).T @ centred)
    spreads = variances.clamp(min=1e-4 * float(variances[0]) + 1e-12).sqrt()
    return inputs @ (axes * spreads), centred @ (axes / spreads)


def _orthonormal(columns: Tensor) -> Tensor:
    """The same span; columns beyond its rank become zero. Far quicker than QR on tall arrays."""
    for _ in range(2):  # the second pass mends the rounding of the first
        squares, axes = _eigen(columns.T @ columns)
        kept = squares > 1e-6 * squares[0]
        columns = columns @ (axes * torch.where(kept, squares.rsqrt(), 0))
    return columns


def _eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues [n] from the largest down, and their vectors [n, n] as columns."""
    values, vectors = torch.linalg.eigh(symmetric.double())
    return values.flip(0).float().clamp(min=0), vectors.flip(1).float()
