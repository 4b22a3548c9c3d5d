"""GNN_θ1: the three backbones that turn a table h(0) and a graph into embeddings Z^p.

Every layer takes h: [nodes, d], and Â = D^-1/2 A D^-1/2 as a sparse tensor in the CSR layout.
"""

import math
import warnings

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from siren_model.settings import Backbone
from siren_model.training.graph import symmetric_product
from siren_model.training.layers import linear, xavier
from siren_model.training.paper.pyg import geometric


class NormalisedSum(geometric.MessagePassing):  # type: ignore[misc]
    """AGGREGATE, which the backbones share: Â h. They differ in UPDATE."""

    def __init__(self) -> None:
        # PyG reads the methods' types in a way that Python has deprecated.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            super().__init__(aggr="sum")

    def forward(self, h: Tensor, adjacency: Tensor) -> Tensor:
        updated: Tensor = self.propagate(adjacency, h=h)
        return updated.float()

    def message_and_aggregate(self, adj_t: Tensor, h: Tensor) -> Tensor:
        return symmetric_product(adj_t, h)


class LightGCNLayer(NormalisedSum):
    """h(l) = Â h(l-1)."""


class LRGCCFLayer(NormalisedSum):
    """h(l) = Â h(l-1) W(l), where Â has self-loops."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.w = linear(dimension, dimension, bias=False)

    def update(self, aggregated: Tensor) -> Tensor:
        updated: Tensor = self.w(aggregated)
        return updated


class NGCFLayer(NormalisedSum):
    """h(l) = LeakyReLU((Â + I) h W1(l) + (Â h ⊙ h) W2(l)), where h is h(l-1)."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.w1 = linear(dimension, dimension, bias=False)
        self.w2 = linear(dimension, dimension, bias=False)

    def update(self, aggregated: Tensor, h: Tensor) -> Tensor:
        return leaky_relu(self.w1(aggregated + h) + self.w2(aggregated * h), 0.2)


class GNN(nn.Module):
    """A table h(0) and L layers. LAYER-AGG puts h(0) to h(L) side by side."""

    self_loops = False  # whether the adjacency that `forward` takes must have them
    step_size = 0.2  # of h(0)'s entries and steps under the fast optimiser, against LightGCN's
    largest_start = math.inf  # of h(0)'s entries

    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__()
        self.h0 = xavier(nodes, dimension)
        self.layers = nn.ModuleList(self.make_layer(dimension) for _ in range(layers))
        self.width = dimension * (layers + 1)  # of the result

    def make_layer(self, dimension: int) -> NormalisedSum:
        raise NotImplementedError

    def combine(self, h: list[Tensor]) -> Tensor:
        return torch.cat(h, dim=1)

    def forward(self, adjacency: Tensor) -> Tensor:
        """[nodes, width]."""
        h: list[Tensor] = [self.h0]
        for layer in self.layers:
            h.append(layer(h[-1], adjacency))
        return self.combine(h)


class LightGCN(GNN):
    """LAYER-AGG is the mean of h(0) to h(L)."""

    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__(nodes, dimension, layers)
        self.width = dimension
        self.step_size *= layers + 1  # which the mean divides by

    def make_layer(self, dimension: int) -> NormalisedSum:
        return LightGCNLayer()

    def combine(self, h: list[Tensor]) -> Tensor:
        return sum(h[1:], h[0]) / len(h)


class LRGCCF(GNN):
    self_loops = True

    def make_layer(self, dimension: int) -> NormalisedSum:
        return LRGCCFLayer(dimension)


class NGCF(GNN):
    # Each layer squares large entries.
    step_size = 0.1
    largest_start = 0.5

    def make_layer(self, dimension: int) -> NormalisedSum:
        return NGCFLayer(dimension)


BACKBONES: dict[Backbone, type[GNN]] = {"lightgcn": LightGCN, "lrgccf": LRGCCF, "ngcf": NGCF}
