"""The sign-aware BPR loss, L = L_0 + λ_reg · L2.

`benchmarks/kernels.py` times `repeat_rows` against plain indexing.
"""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import logsigmoid

from siren_model.arrays import Ints
from siren_model.settings import PaperSettings
from siren_model.training.graph import SparseMatrix
from siren_model.training.pairs import preference
from siren_model.training.paper.sampling import Batch


def sign_aware_bpr(z_users: Tensor, z_items: Tensor, batch: Batch, paper: PaperSettings) -> Tensor:
    """-Σ log σ(s · r(u,i) - r(u,j)) + λ_reg Σ (|z_u|² + |z_i|² + Σ_j |z_j|²), summed over `batch`.

    s is 1 for a like and c for a dislike. `z_users` is [M, d] and `z_items` [N, d].
    """
    rows, draws = batch.negatives.shape
    weight = paper.negatives / draws  # each draw stands for this many of the N_neg
    negatives = batch.negatives.ravel()
    r_ui = preference(z_users, z_items, batch.users, batch.items)
    r_uj = preference(z_users, z_items, batch.row_users.repeat(draws), negatives)
    r_uj = repeat_rows(r_uj.view(rows, draws), batch.rows)
    s = torch.from_numpy(np.where(batch.liked, 1, paper.c)).to(r_ui)
    l0: Tensor = -weight * logsigmoid((s * r_ui)[:, None] - r_uj).sum()

    as_negative = weight * np.bincount(batch.rows).repeat(draws)
    item_uses = np.bincount(negatives, as_negative, len(z_items))
    item_uses = item_uses + np.bincount(batch.items, minlength=len(z_items))
    user_uses = np.bincount(batch.users, minlength=len(z_users))
    return l0 + paper.regularisation * (_l2(z_users, user_uses) + _l2(z_items, item_uses))


def repeat_rows(matrix: Tensor, rows: Ints) -> Tensor:
    """matrix[rows] as a sparse product, whose gradient is much cheaper than that of indexing."""
    ones, offsets = np.ones(len(rows), np.float32), np.arange(len(rows) + 1, dtype=rows.dtype)
    return SparseMatrix(csr_array((ones, rows, offsets), (len(rows), len(matrix)))) @ matrix


def _l2(z: Tensor, uses: Ints) -> Tensor:
    """Σ |z_x|², counting each node as often as it is used."""
    return (z * z).sum(dim=1) @ torch.from_numpy(uses).to(z)
