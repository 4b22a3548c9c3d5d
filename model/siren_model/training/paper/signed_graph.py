"""The signed bipartite graph G^s, and its partition into G^p and G^n."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from siren_model.arrays import Ints
from siren_model.data.edges import Edges
from siren_model.data.interactions import Interactions
from siren_model.training.paper.pyg import gcn_norm


def signed_edges(interactions: Interactions) -> Edges:
    """G^s. An edge that is not a like is a dislike, but a hidden item says nothing of taste."""
    edges = interactions.edges
    return edges.select(edges.strengths > 0)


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

    def normalised_adjacency(self, *, self_loops: bool = False) -> csr_array:
        """Â = D^-1/2 A D^-1/2: [nodes, nodes]."""
        edges, weights = gcn_norm(self.edge_index(), None, self.nodes, add_self_loops=self_loops)
        entries = (weights.numpy(), tuple(edges.int().numpy()))
        return csr_array(entries, shape=(self.nodes, self.nodes))


def partition(edges: Edges) -> tuple[Graph, Graph]:
    """G^p and G^n: the edges whose signed weight w - w_o is positive, and the others."""
    liked = edges.liked
    return (
        Graph(edges.users[liked], edges.items[liked], edges.shape),
        Graph(edges.users[~liked], edges.items[~liked], edges.shape),
    )
