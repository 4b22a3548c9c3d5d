"""SiReN with no table row for a user: both branches are computed from the user's edges."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding

from siren_model.arrays import Floats, Ints
from siren_model.data.edges import Edges
from siren_model.data.kinds import RATING, Kinds
from siren_model.encoding.attention import EPSILON
from siren_model.settings import Settings
from siren_model.training.graph import SparseMatrix
from siren_model.training.layers import MLP, Attention
from siren_model.training.live.taste.batches import Batch
from siren_model.training.loop import mixed_precision
from siren_model.training.softmax import softmax_loss

POPULARITY = 0.45  # in training, an item's bias is this times log(likes + 1)
FRESH_POPULARITY = 0.75  # the same, of likes weighed by freshness
DROPOUT = 0.5
ATTENTION_WIDTH = 32
KIND_PACE = 5.0  # so that a kind's weight can move far in the steps that suit the dense layers


class TasteModel(nn.Module):
    def __init__(self, start: Tensor, settings: Settings, vocabulary: Kinds) -> None:
        """`start` [items, d] becomes the table E."""
        super().__init__()
        d, self.hops = start.shape[1], settings.live.hops
        self.table = nn.Parameter(start)
        self.starting_weights = vocabulary.starting_weights
        self.kind_shifts = nn.Parameter(torch.zeros(len(vocabulary.names)))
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

    def use_graph_of(self, edges: Edges, fresh: Floats | None = None) -> None:
        if fresh is None:
            bias = POPULARITY * np.log1p(edges.likes)
        else:
            likes = np.bincount(edges.items[edges.liked], fresh[edges.liked], edges.shape[1])
            bias = FRESH_POPULARITY * np.log1p(likes)
        self.bias = torch.as_tensor(bias).to(self.table)
        if self.hops > 1:
            users, items = edges.users[edges.liked], edges.items[edges.liked]
            weights = (np.bincount(users)[users] * np.bincount(items)[items]) ** -0.5
            self.likes = SparseMatrix.of(users, items, weights, edges.shape)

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

    def kind_weights(self) -> Tensor:
        """[kinds]: of an edge's message. A rating's stays 1."""
        is_event = torch.arange(len(self.kind_shifts), device=self.table.device) != RATING
        factors = (KIND_PACE * self.kind_shifts * is_event).exp()
        return factors * torch.as_tensor(self.starting_weights, device=factors.device)

    def forward(self, table: Tensor, batch: Batch) -> Tensor:
        """z: [users, d], from the visible edges."""
        size, seen = len(batch.users), batch.visible & (batch.liked | self.hears_dislikes)
        # A sum for each sign and kind, so that the kinds' weights get a gradient.
        present = np.bincount(batch.kinds[seen], minlength=1) > 0
        present[RATING] |= not present.any()
        kinds = np.flatnonzero(present)
        groups = (present.cumsum() - 1)[batch.kinds[seen]] + len(kinds) * ~batch.liked[seen]
        order = groups.astype(np.int16).argsort(kind="stable")
        counts = np.bincount(groups * size + batch.owners[seen], minlength=2 * len(kinds) * size)
        offsets = np.append(0, counts.cumsum()).astype(batch.items.dtype)
        entries = batch.strengths[seen][order], batch.items[seen][order], offsets
        sums = SparseMatrix(csr_array(entries, (len(counts), len(table)))) @ table

        weights = self.kind_weights()[kinds.tolist(), None]
        squares = torch.as_tensor(counts).to(table).view(2, len(kinds), size) * weights.square()
        of_likes, of_all = squares[0].sum(0)[:, None], squares.sum((0, 1)).clamp(min=1e-6)[:, None]
        sums = sums.view(2, len(kinds), size, table.shape[1])
        zp, zn = torch.unbind((sums * (weights[:, None] * of_all.rsqrt())).sum(1))
        if not self.hears_dislikes:
            return zp
        with mixed_precision():
            if self.mlp is not None:
                zn = zn + self.mlp(zn)
            if self.attention is None:
                return zp + zn
            alpha = self.attention.importance(zp, zn).float()
        # Rescaled, or attention would serve as a volume knob that undoes the weight decay.
        share = of_likes / of_all
        volume = alpha.square() * share + (1 - alpha).square() * (1 - share)
        return zn.lerp(zp, alpha) * (volume + EPSILON).rsqrt()

    def loss(self, batch: Batch) -> Tensor:
        rows = torch.as_tensor(batch.rows, device=self.table.device)
        table = embedding(rows, self.item_vectors(batch.users), sparse=self.hops == 1)
        weights = batch.targets if self.hears_dislikes else batch.targets * batch.liked
        hidden, drawn = np.flatnonzero(weights), batch.items < len(batch.log_chances)
        return softmax_loss(
            self(table, batch),
            table,
            self.bias[rows],
            batch.log_chances,
            targets=(batch.owners[hidden], batch.items[hidden], weights[hidden]),
            excluded=(batch.owners[drawn], batch.items[drawn]),
        )

    def weights(self) -> dict[str, Floats]:
        """All but the table, as the NumPy encoder takes them."""
        state = self.state_dict() | {"kind_weights": self.kind_weights().detach()}
        return {name: each.cpu().numpy().copy() for name, each in state.items() if name != "table"}

    def load_weights(self, weights: dict[str, Floats]) -> None:
        names = self.state_dict().keys() - {"table"}
        self.load_state_dict({name: torch.tensor(weights[name]) for name in names}, strict=False)
