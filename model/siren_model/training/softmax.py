"""The `live` loss: a softmax that sets each target against the items that are new to the user."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from siren_model.arrays import Floats, Ints
from siren_model.training.loop import mixed_precision
from siren_model.training.pairs import preference

EXCLUDED = -1e4  # finite, for the user who has rated every candidate


def softmax_loss(
    z: Tensor,
    items: Tensor,
    bias: Tensor,
    log_chances: Floats,
    targets: tuple[Ints, Ints, Floats],
    excluded: tuple[Ints, Ints],
) -> Tensor:
    """Σ weight · -log(e^r(u,i) / (e^r(u,i) + Σ_j e^r(u,j) / chance_j)), j among the candidates.

    `z` is [users, d]. `items` [items in play, d] and `bias` start with the candidates. `targets`
    are users, items and weights; `excluded` are users, and candidates that are not their rivals.
    """
    count, (users, wanted, weights) = len(log_chances), targets
    offsets = bias[:count] - torch.as_tensor(log_chances, device=z.device)
    rivals = _LogSumExp.apply(z, items[:count], offsets, *excluded)
    scores = preference(z, items, users, wanted) + bias[wanted]
    rivals = rivals.gather(0, torch.as_tensor(users, device=z.device).long())
    return softplus(rivals - scores) @ torch.as_tensor(weights, dtype=z.dtype, device=z.device)


class _LogSumExp(torch.autograd.Function):
    """log Σ_j e^(z_u · item_j + offset_j) without the excluded pairs, in one [users, j] array."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, items: Tensor, offsets: Tensor, users: Ints, excluded: Ints
    ) -> Tensor:
        with mixed_precision():
            centre = offsets.max()  # low precision is finest near zero
            logits = torch.nn.functional.linear(z, items, offsets - centre)
        pairs = torch.as_tensor(users.astype(np.int64) * len(items) + excluded, device=z.device)
        logits.view(-1).index_fill_(0, pairs, EXCLUDED)
        highest = logits.amax(dim=1).float()
        shares = torch.softmax(logits, 1, out=logits)
        ctx.save_for_backward(z, items, shares)
        return centre + highest - shares.amax(dim=1).float().log()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        z, items, shares = ctx.saved_tensors
        slopes = gradients[0][:, None]
        of_z = (shares @ items.to(shares.dtype)).float() * slopes
        return of_z, (shares.T @ (z * slopes).to(shares.dtype)).float(), None, None, None
