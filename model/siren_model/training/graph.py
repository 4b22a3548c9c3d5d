"""The signed bipartite graph G^s, its partition into G^p and G^n, and message passing."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from siren_model.arrays import Floats, Ints
from siren_model.data.interactions import Interactions


class SparseMatrix:
    """A constant matrix, for products `matrix @ dense` that carry gradients to `dense`."""

    def __init__(self, csr: csr_array, *, symmetric: bool = False) -> None:
        self.csr = csr.astype(np.float32, copy=False)
        self.symmetric = symmetric
        self._tensors: dict[torch.device, list[Tensor]] = {}

    @classmethod
    def of(cls, rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Self:
        return cls(csr_array((values, (rows, columns)), shape=shape))

    @cached_property
    def transposed(self) -> SparseMatrix:
        return SparseMatrix(self.csr.T.tocsr())

    def on(self, device: torch.device) -> list[Tensor]:
        """The columns, row offsets and values, copied to a GPU only once."""
        if device not in self._tensors:
            arrays = self.csr.indices, self.csr.indptr, self.csr.data
            self._tensors[device] = [torch.as_tensor(each, device=device) for each in arrays]
        return self._tensors[device]

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[rows, columns] @ [columns, d] -> [rows, d], in float32."""
        product: Tensor = _SparseProduct.apply(self, dense.float())  # type: ignore[no-untyped-call]
        return product


class _SparseProduct(torch.autograd.Function):
    """The gradient is one more sparse product, so no message is ever stored."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        columns, offsets, values = matrix.on(dense.device)
        # A weighted bag is a CSR product, and its kernel is four times as fast as torch.sparse's.
        return embedding_bag(
            columns,
            dense.detach().contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        matrix = ctx.matrix
        return None, (matrix if matrix.symmetric else matrix.transposed) @ gradients[0]


@dataclass(frozen=True)
class Graph:
    """An undirected bipartite graph. Its nodes are the M users, followed by the N items."""

    users: Ints  # [edges]
    items: Ints  # [edges]
    shape: tuple[int, int]  # M, N

    @property
    def nodes(self) -> int:
        return sum(self.shape)

    def edge_index(self) -> Tensor:
        """[2, 2 · edges]: every edge in both directions, as PyG takes them."""
        ends = torch.from_numpy(np.stack([self.users, self.items + self.shape[0]])).long()
        return torch.cat([ends, ends.flip(0)], dim=1)

    def normalised_adjacency(self, *, self_loops: bool = False) -> SparseMatrix:
        """Â = D^-1/2 A D^-1/2: [nodes, nodes]."""
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch.jit.script
            from torch_geometric.nn.conv.gcn_conv import gcn_norm  # takes seconds to import

        edges, weights = gcn_norm(self.edge_index(), None, self.nodes, add_self_loops=self_loops)
        entries = (weights.numpy(), tuple(edges.int().numpy()))
        return SparseMatrix(csr_array(entries, shape=(self.nodes, self.nodes)), symmetric=True)


def partition(ratings: Interactions) -> tuple[Graph, Graph]:
    """G^p and G^n: the edges whose signed weight w - w_o is positive, and the others."""
    shape = len(ratings.user_ids), len(ratings.item_ids)
    liked = ratings.liked
    return (
        Graph(ratings.users[liked], ratings.items[liked], shape),
        Graph(ratings.users[~liked], ratings.items[~liked], shape),
    )


def propagate(adjacency: SparseMatrix, h0: Tensor, layers: int) -> Tensor:
    """LightGCN: h(l) = Â h(l-1), and LAYER-AGG is the mean of h(0) to h(L). [nodes, d]."""
    total = h0
    for _ in range(layers):  # Horner's rule: h0 + Â(h0 + Â(h0 + ...))
        total = (adjacency @ total).add_(h0)
    return total / (layers + 1)
