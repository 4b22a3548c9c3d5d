"""SiReN as published: Z^p = GNN(G^p), Z^n = MLP(Z^n(0)), and Z = α^p Z^p + α^n Z^n."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from siren_model.data.edges import Edges
from siren_model.settings import Settings
from siren_model.training.graph import SparseMatrix, csr_tensor
from siren_model.training.layers import MLP, Attention, xavier
from siren_model.training.paper.backbones import BACKBONES
from siren_model.training.paper.signed_graph import Graph, partition

SPECTRAL_SCALE = 0.4
SUBSPACE_ITERATIONS = 30


class SiReN(nn.Module):
    """It has no edges until `use_graph_of` is called."""

    likes: Tensor  # Â of G^p
    dislikes: Tensor  # Â of G^n, for a GNN as the negative branch

    def __init__(self, users: int, items: int, settings: Settings) -> None:
        super().__init__()
        paper, backbone = settings.paper, BACKBONES[settings.backbone]
        self.users, nodes = users, users + items
        self.negative_branch = settings.negative_branch
        self.gnn = backbone(nodes, paper.dimension, paper.layers)
        self.tables = [self.gnn.h0]
        if self.negative_branch == "mlp":
            self.zn0 = xavier(nodes, paper.dimension)
            self.mlp = MLP(paper.dimension, paper.dropout, outputs=self.gnn.width)
            self.tables.append(self.zn0)
        elif self.negative_branch == "gnn":
            self.negative_gnn = backbone(nodes, paper.dimension, paper.layers)
            self.tables.append(self.negative_gnn.h0)
        self.attention = None
        if settings.attention and self.negative_branch != "none":
            self.attention = Attention(self.gnn.width, paper.dropout, hidden=paper.dimension)

    def use_graph_of(self, edges: Edges) -> None:
        """Pass messages along these edges from now on."""
        positive, negative = partition(edges)
        self._keep_adjacency("likes", positive)
        if self.negative_branch == "gnn":
            self._keep_adjacency("dislikes", negative)

    def _keep_adjacency(self, name: str, graph: Graph) -> None:
        adjacency = csr_tensor(graph.normalised_adjacency(self_loops=self.gnn.self_loops))
        self.register_buffer(name, adjacency.to(self.gnn.h0.device), persistent=False)

    def start_from_spectrum(self, edges: Edges) -> None:
        """Set h(0) to the leading singular vectors of Â's user-by-item block.

        Propagation keeps just these directions, so training would otherwise have to find them.
        """
        adjacency = partition(edges)[0].normalised_adjacency(self_loops=self.gnn.self_loops)
        block = SparseMatrix(adjacency[: self.users, self.users :])
        left, right = _singular_vectors(block, min(self.gnn.h0.shape[1], *block.csr.shape))
        nodes = self.users + np.count_nonzero(np.bincount(edges.items))
        # Unit vectors thin out as the graph grows, and the loss needs entries of a steady size.
        start = torch.cat([left, right]) * SPECTRAL_SCALE * self.gnn.step_size * math.sqrt(nodes)
        largest = self.gnn.largest_start
        self.gnn.h0.data[:, : start.shape[1]] = start.clamp(-largest, largest)

    def forward(self) -> Tensor:
        """Z: [nodes, width] float32, the users and then the items."""
        zp: Tensor = self.gnn(self.likes)
        if self.negative_branch == "none":
            return zp
        mlp = self.negative_branch == "mlp"
        zn: Tensor = self.mlp(self.zn0).float() if mlp else self.negative_gnn(self.dislikes)
        return (zp + zn) / 2 if self.attention is None else self.attention(zp, zn)


def _singular_vectors(matrix: SparseMatrix, rank: int) -> tuple[Tensor, Tensor]:
    """[rows, rank] and [columns, rank], by subspace iteration, which suits any size of matrix."""
    right = torch.randn(matrix.csr.shape[1], rank)
    for _ in range(SUBSPACE_ITERATIONS):
        right = torch.linalg.qr(matrix.transposed @ (matrix @ right)).Q
    left, _, rotation = torch.linalg.svd(matrix @ right, full_matrices=False)
    return left, right @ rotation.T
