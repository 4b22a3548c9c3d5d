"""The `live` loss: a softmax that sets each hidden rating against the items not rated."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from siren_model.arrays import Ints
from siren_model.training.live.batches import Batch
from siren_model.training.loop import mixed_precision
from siren_model.training.paper.loss import preference

EXCLUDED = -1e4  # finite, for the user who has rated every candidate


def softmax_loss(z: Tensor, items: Tensor, bias: Tensor, batch: Batch) -> Tensor:
    """Σ weight · -log(e^r(u,i) / (e^r(u,i) + Σ_j e^r(u,j) / chance_j)), j among the candidates.

    `z` is [users, d]. `items` [items in play, d] and `bias` follow `batch.rows`.
    """
    count = len(batch.log_chances)
    rated = batch.items < count
    offsets = bias[:count] - torch.as_tensor(batch.log_chances, device=z.device)
    rivals = _LogSumExp.apply(z, items[:count], offsets, batch.owners[rated], batch.items[rated])  # type: ignore[no-untyped-call]
    hidden = np.flatnonzero(batch.targets)
    users, targets = batch.owners[hidden], batch.items[hidden]
    scores = preference(z, items, users, targets) + bias[targets]
    weights = torch.as_tensor(batch.targets[hidden], dtype=z.dtype, device=z.device)
    return (
        softplus(rivals.gather(0, torch.as_tensor(users, device=z.device).long()) - scores)
        @ weights
    )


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
