"""The scores of chosen users and items. `benchmarks/kernels.py` times them against indexing."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from siren_model.arrays import Ints
from siren_model.training.graph import SparseMatrix, csr_tensor


def preference(z_users: Tensor, z_items: Tensor, users: Ints, items: Ints) -> Tensor:
    """r(u,i) = z_u · z_i for each pair, given in ascending order of user: [pairs]."""
    if not z_users.is_cpu:  # a GPU gathers rows quickly
        rows, columns = (torch.as_tensor(each, device=z_users.device) for each in (users, items))
        return (z_users.index_select(0, rows) * z_items.index_select(0, columns)).sum(dim=1)
    scores: Tensor = _PairProducts.apply(z_users, z_items, users, items)
    return scores


class _PairProducts(torch.autograd.Function):
    """Chosen entries of Z_users Z_itemsᵀ, making neither that matrix nor one of [pairs, d]."""

    @staticmethod
    def forward(ctx: Any, z_users: Tensor, z_items: Tensor, users: Ints, items: Ints) -> Tensor:
        ctx.save_for_backward(z_users, z_items)
        shape = ctx.shape = len(z_users), len(z_items)
        ctx.pairs = items, _offsets(users, len(z_users))
        # A negative can be drawn twice, and torch's CSR holds each pair once.
        keys = users.astype(np.int64) * len(z_items) + items
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        zeros, offsets = np.zeros(len(firsts), np.float32), _offsets(users[firsts], len(z_users))
        pairs = csr_tensor(csr_array((zeros, items[firsts], offsets), shape))
        scores: Tensor = torch.sparse.sampled_addmm(pairs, z_users, z_items.T).values()
        return scores.index_select(0, torch.from_numpy(inverse))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        z_users, z_items = ctx.saved_tensors
        slopes = SparseMatrix(csr_array((gradients[0].contiguous().numpy(), *ctx.pairs), ctx.shape))
        return slopes @ z_items, slopes.transposed @ z_users, None, None


def _offsets(ascending_rows: Ints, rows: int) -> Ints:
    return np.bincount(ascending_rows + 1, minlength=rows + 1).cumsum(dtype=np.int32)
