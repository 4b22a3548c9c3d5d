"""SiReN with no table row for a user: both branches are computed from the user's ratings."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.interactions import Interactions
from siren_model.encoding.encoder import EPSILON
from siren_model.settings import Settings
from siren_model.training.graph import SparseMatrix
from siren_model.training.layers import MLP, Attention
from siren_model.training.live.batches import Batch
from siren_model.training.live.loss import softmax_loss
from siren_model.training.loop import mixed_precision

POPULARITY = 0.45  # in training, an item's bias is this times log(likes + 1)
FRESH_POPULARITY = 0.75  # the same, of likes weighed by freshness
DROPOUT = 0.5
ATTENTION_WIDTH = 32


class LiveSiReN(nn.Module):
    def __init__(self, start: Tensor, settings: Settings) -> None:
        """`start` [items, d] becomes the table E."""
        super().__init__()
        d, self.hops = start.shape[1], settings.live.hops
        self.table = nn.Parameter(start)
        self.hears_dislikes = settings.negative_branch != "none"
        self.mlp = self.attention = None
        if settings.negative_branch == "mlp":
            self.mlp = MLP(d, DROPOUT, linear_output=True)
            self.mlp.output.weight.data *= 0.1
            for layer in (self.mlp.hidden, self.mlp.output):
                layer.register_parameter("bias", None)  # so that no dislikes give z^n = 0
        if settings.attention and self.hears_dislikes:
            self.attention = Attention(d, hidden=ATTENTION_WIDTH)
            self.attention.q.weight.data *= 0.1

    def use_graph_of(self, ratings: Interactions, fresh: Floats | None = None) -> None:
        bias = (POPULARITY if fresh is None else FRESH_POPULARITY) * log_likes(ratings, fresh)
        self.bias = torch.as_tensor(bias, device=self.table.device)
        if self.hops > 1:
            users, items = ratings.users[ratings.liked], ratings.items[ratings.liked]
            weights = (np.bincount(users)[users] * np.bincount(items)[items]) ** -0.5
            self.likes = SparseMatrix.of(users, items, weights, (len(ratings.user_ids), len(bias)))

    def item_vectors(self, without: Ints | None = None) -> Tensor:
        """[items, d]: the table, plus each further hop (item to user to item) at half the last.

        Messages do not pass through the users in `without`, or they would give away what is hidden.
        """
        layers = [self.table.data if without is None else self.table]
        for _ in range(self.hops - 1):
            users = self.likes @ layers[-1]
            if without is not None:
                users = users.index_fill(0, torch.as_tensor(without, device=users.device), 0)
            layers.append(self.likes.transposed @ users)
        return sum((layer / 2**hop for hop, layer in enumerate(layers[1:], 1)), layers[0])

    def forward(self, table: Tensor, size: int, owners: Ints, items: Ints, liked: Mask) -> Tensor:
        """z: [size, d], from ratings [ratings] in ascending order of owner."""
        weights = np.bincount(owners, liked | self.hears_dislikes, size).clip(1) ** -0.5
        order = np.concatenate([np.flatnonzero(liked), np.flatnonzero(~liked)])
        offsets = (owners + size * ~liked)[order].searchsorted(np.arange(2 * size + 1))
        entries = (
            weights.astype(np.float32)[owners[order]],
            items[order],
            offsets.astype(items.dtype),
        )
        zp, zn = (SparseMatrix(csr_array(entries, (2 * size, len(table)))) @ table).chunk(2)
        if not self.hears_dislikes:
            return zp
        with mixed_precision():
            if self.mlp is not None:
                zn = zn + self.mlp(zn)
            if self.attention is None:
                return zp + zn
            alpha = self.attention.importance(zp, zn).float()
        # Rescaled, or attention would serve as a volume knob that undoes the weight decay.
        share = torch.as_tensor(np.bincount(owners, liked, size) * weights**2).to(zp)[:, None]
        volume = alpha.square() * share + (1 - alpha).square() * (1 - share)
        return zn.lerp(zp, alpha) * (volume + EPSILON).rsqrt()

    def loss(self, batch: Batch) -> Tensor:
        rows = torch.as_tensor(batch.rows, device=self.table.device)
        table = embedding(rows, self.item_vectors(batch.users), sparse=self.hops == 1)
        seen = batch.visible
        z = self(table, len(batch.users), batch.owners[seen], batch.items[seen], batch.liked[seen])
        if not self.hears_dislikes:
            batch = batch._replace(targets=batch.targets * batch.liked)
        return softmax_loss(z, table, self.bias[rows], batch)

    def dense_weights(self) -> dict[str, Floats]:
        """The MLP and the attention model, as the NumPy encoder takes them."""
        weights = self.state_dict().items()
        return {name: value.cpu().numpy().copy() for name, value in weights if name != "table"}

    def load_dense_weights(self, weights: dict[str, Floats]) -> None:
        self.load_state_dict({name: torch.tensor(each) for name, each in weights.items()}, False)


def log_likes(ratings: Interactions, weights: Floats | None = None) -> Floats:
    """[items] float32: log(likes + 1). `weights` are [ratings]."""
    weights = None if weights is None else weights[ratings.liked]
    likes = np.bincount(ratings.items[ratings.liked], weights, len(ratings.item_ids))
    return np.log1p(likes).astype(np.float32)
