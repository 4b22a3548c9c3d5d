"""The leading singular vectors of a sparse matrix, by subspace iteration."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from siren_model.training.graph import SparseMatrix

SPARE_VECTORS = 32  # speed up the convergence of those that are kept


def leading_vectors(
    matrix: SparseMatrix, start: Tensor, rank: int, iterations: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The squared singular values [rank], the right vectors V, and `matrix @ V`.

    `start` is a guess at V, with SPARE_VECTORS more columns.
    """
    basis = start
    for _ in range(iterations):
        basis = _orthonormal(matrix.transposed @ (matrix @ normalize(basis, dim=0)))
    rows = matrix @ basis
    squares, rotation = (each[..., :rank] for each in eigen(rows.T @ rows))
    return squares, basis @ rotation, rows @ rotation


def eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues [n] from the largest down, and their vectors [n, n] as columns."""
    values, vectors = torch.linalg.eigh(symmetric.double())
    return values.flip(0).float().clamp(min=0), vectors.flip(1).float()


def _orthonormal(columns: Tensor) -> Tensor:
    """The same span; columns beyond its rank become zero. Far quicker than QR on tall arrays."""
    for _ in range(2):  # the second pass mends the rounding of the first
        squares, axes = eigen(columns.T @ columns)
        kept = squares > 1e-6 * squares[0]
        columns = columns @ (axes * torch.where(kept, squares.rsqrt(), 0))
    return columns
