"""GNN_θ1: the three backbones that turn a table h(0) and a graph into embeddings Z^p."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from siren_model.settings import Backbone
from siren_model.training.graph import SparseMatrix, propagate
from siren_model.training.layers import linear, xavier


class GNN(nn.Module):
    self_loops = False  # whether the adjacency that `forward` takes must have them
    size = 0.2  # of h(0)'s entries and steps under the fast optimiser, against the default GNN's
    largest_start = math.inf

    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__()
        self.h0 = xavier(nodes, dimension)
        self.layers = layers
        self.width = dimension  # of the result


class LightGCN(GNN):
    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__(nodes, dimension, layers)
        self.size *= layers + 1  # which the mean divides by

    def forward(self, adjacency: SparseMatrix) -> Tensor:
        """[nodes, d]."""
        return propagate(adjacency, self.h0, self.layers)


class ConcatenatingGNN(GNN):
    """A GNN whose LAYER-AGG puts h(0) to h(L) side by side."""

    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__(nodes, dimension, layers)
        self.width = dimension * (layers + 1)
        self.w1 = _square_maps(dimension, layers)

    def update(self, layer: int, h: Tensor, message: Tensor) -> Tensor:
        """UPDATE: a node's next vector, from its own and from AGGREGATE's Â h. All [nodes, d]."""
        raise NotImplementedError

    def forward(self, adjacency: SparseMatrix) -> Tensor:
        """[nodes, (L + 1) · d]."""
        h: list[Tensor] = [self.h0]
        for layer in range(self.layers):
            h.append(self.update(layer, h[-1], adjacency @ h[-1]).float())
        return torch.cat(h, dim=1)


class LRGCCF(ConcatenatingGNN):
    """h(l) = Â h(l-1) W(l), where Â has self-loops."""

    self_loops = True

    def update(self, layer: int, h: Tensor, message: Tensor) -> Tensor:
        updated: Tensor = self.w1[layer](message)
        return updated


class NGCF(ConcatenatingGNN):
    """h(l) = LeakyReLU((Â + I) h W1(l) + (Â h ⊙ h) W2(l)), where h is h(l-1)."""

    # Each layer squares large entries.
    size = 0.1
    largest_start = 0.5

    def __init__(self, nodes: int, dimension: int, layers: int) -> None:
        super().__init__(nodes, dimension, layers)
        self.w2 = _square_maps(dimension, layers)

    def update(self, layer: int, h: Tensor, message: Tensor) -> Tensor:
        return leaky_relu(self.w1[layer](message + h) + self.w2[layer](message * h), 0.2)


BACKBONES: dict[Backbone, type[GNN]] = {"lightgcn": LightGCN, "lrgccf": LRGCCF, "ngcf": NGCF}


def _square_maps(dimension: int, layers: int) -> nn.ModuleList:
    return nn.ModuleList(linear(dimension, dimension, bias=False) for _ in range(layers))
