"""The torch twin of `siren_model.encoding.order`, with a state after every edge of a batch."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding, layer_norm, pad

from siren_model.arrays import Floats, Ints, Mask
from siren_model.encoding.order import DISLIKE, DISLIKE_ROLE, EPSILON, FIRST_KIND, SUMS
from siren_model.training.graph import SparseMatrix
from siren_model.training.layers import Dropout
from siren_model.training.live.order.batches import Batch
from siren_model.training.loop import mixed_precision
from siren_model.training.softmax import softmax_loss

START_SIZE = 0.03
OWN_ROW_DROPPED = 0.3  # so that an item's text alone is enough, as it must be for a new item
CHUNK = 16  # edges
# Steps then have few shapes, and torch compiles a kernel for each shape.
PADDING, STATE_PADDING = 8 * CHUNK, 32
TRANSITION_PACE = 0.1  # so that it moves slowly at the rate that suits the gates
DENSE = ("roles", "gates", "scale", "transition", "shift")


class OrderModel(nn.Module):
    def __init__(self, words: csr_array, d: int, kinds: int, dropout: float) -> None:
        """`words` is [items, tokens]. An item's vector is its own row plus its tokens' rows."""
        super().__init__()
        self.words, self.dropout = words, Dropout(dropout)
        self.table = nn.Parameter(torch.randn(sum(words.shape), d) * START_SIZE)
        self.roles = nn.Parameter(torch.ones(FIRST_KIND + kinds, d))
        self.gates = nn.Parameter(torch.full((SUMS, d), 0.5))
        self.scale = nn.Parameter(torch.ones(d))
        self.transition = nn.Parameter(torch.zeros(d, d))
        self.shift = nn.Parameter(torch.zeros(d))

    def forward(self, items: Tensor, batch: Batch) -> Tensor:
        """z after each edge: [edges and padding, d], from the vectors of the items in play."""
        d, device = items.shape[1], items.device
        places, roles, strengths = (
            torch.as_tensor(each, device=device)
            for each in (batch.items, batch.roles, batch.strengths)
        )
        x = embedding(places, layer_norm(items, (d,), eps=EPSILON))
        x = self.dropout(x) * embedding(roles, self._roles()) * strengths[:, None]
        sums = _gated_sums(x, self.gates, batch.sequences, batch.clocks)
        with mixed_precision():
            z = layer_norm(sums, (d,), eps=EPSILON) @ self._output()
        return z + self.shift

    def loss(self, batch: Batch) -> Tensor:
        items = self._in_play(batch.rows)
        targets = batch.states, batch.targets, batch.weights
        no_bias = items.new_zeros(len(items))
        asked = np.pad(batch.asked, (0, -len(batch.asked) % STATE_PADDING))
        z = embedding(torch.as_tensor(asked, device=items.device), self(items, batch))
        return softmax_loss(z, items, no_bias, batch.log_chances, targets, batch.seen)

    def arrays(self, has_edges: Mask) -> tuple[Floats, Floats, dict[str, Floats]]:
        """The items' vectors, the tokens' rows, and the weights that `OrderEncoder` takes."""
        own, tokens = np.split(self.table.detach().cpu().numpy().copy(), [self.words.shape[0]])
        dense = {name: getattr(self, name) for name in DENSE}
        dense |= {"roles": self._roles(), "output": self._output()}
        weights = {f"order.{name}": w.detach().cpu().numpy().copy() for name, w in dense.items()}
        return own * has_edges[:, None] + self.words @ tokens, tokens, weights

    def _output(self) -> Tensor:
        return self.scale.diag() + TRANSITION_PACE * self.transition

    def _roles(self) -> Tensor:
        return self.roles.index_fill(
            0, torch.tensor(DISLIKE, device=self.roles.device), DISLIKE_ROLE
        )

    def _in_play(self, rows: Ints) -> Tensor:
        """Those items' vectors, with a gradient for just the rows of the table that they use."""
        words = self.words[rows]
        tokens, columns = np.unique(words.indices, return_inverse=True)
        used = np.concatenate([rows, self.words.shape[0] + tokens])
        table = embedding(torch.as_tensor(used, device=self.table.device), self.table, sparse=True)
        if not len(tokens):
            return table
        own, of_tokens = torch.split(table, [len(rows), len(tokens)])
        is_kept = (torch.rand(len(rows)) >= OWN_ROW_DROPPED) | torch.tensor(
            np.diff(words.indptr) == 0
        )
        entries = words.data, columns.astype(words.indptr.dtype), words.indptr
        text = SparseMatrix(csr_array(entries, (len(rows), len(tokens)))) @ of_tokens
        return text.addcmul(own, is_kept.to(own)[:, None])


def _gated_sums(x: Tensor, gates: Tensor, sequences: Ints, clocks: Floats) -> Tensor:
    """Σ_g gate_g ⊙ S_g after each edge: [edges and padding, d].

    A lower-triangular product within each chunk of edges, plus what earlier chunks carry over.
    """
    count, spare = len(x), -len(x) % PADDING
    x = pad(x, (0, 0, 0, spare)).view(-1, CHUNK, x.shape[1])
    # Putting runs far apart on every clock keeps one user's edges from reaching the next user.
    readings = clocks - clocks[:, sequences.searchsorted(sequences)]
    readings += sequences * (readings.max(initial=0) + 100)
    readings = np.pad(readings, [(0, 0), (0, spare)], mode="edge" if count else "constant")
    at = torch.as_tensor(readings, device=x.device).view(SUMS, len(x), CHUNK)
    ends = at[:, :, -1]

    def fading(gaps: Tensor) -> Tensor:
        weights = gaps.float().clamp_(0, 20).neg_().exp_()
        return nn.functional.threshold(weights, 1e-8, 0, inplace=True)

    within = fading(at[..., None] - at[:, :, None]).tril_()  # [sums, chunks, to, from]
    between = fading(ends.roll(1, 1)[..., None] - ends[:, None]).tril_(-1)  # [sums, to, from]
    carried = fading(at - ends.roll(1, 1)[..., None])  # [sums, chunks, to]
    squares = torch.linalg.vecdot(within, within)
    squares += carried.square() * (between.square() @ squares[:, :, -1:])
    norms = squares.rsqrt_()

    carry = between @ (within[:, :, -1].transpose(0, 1) @ x).transpose(0, 1) * gates[:, None]
    total: Tensor = (carried * norms).permute(1, 2, 0) @ carry.transpose(0, 1)
    # One sum at a time, which stays in the processor's cache.
    for weights, gate in zip(within * norms[..., None], gates, strict=True):
        total = total.addcmul(weights @ x, gate)
    return total.flatten(0, 1)
