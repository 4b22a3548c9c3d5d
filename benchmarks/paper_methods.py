"""The paper's comparison methods that are not settings of our trainer: SGCN and NeuMF."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from siren_model.training.graph import SparseMatrix
from siren_model.training.loop import mixed_precision, optimise
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.pyg import geometric
from siren_model.training.paper.signed_graph import partition


class SparseSignedConv(geometric.SignedConv):
    """PyG's layer, taking each mean over neighbours as one sparse product."""

    def propagate(self, mean_of_neighbours, x):
        return mean_of_neighbours @ x[0]


def mean_of_neighbours(graph):
    sources, targets = graph.edge_index().numpy()
    weights = 1 / np.bincount(targets)[targets]
    return SparseMatrix.of(targets, sources, weights, (graph.nodes, graph.nodes))


class SGCN(SiReN):
    """Two layers over both signs, by balance theory. It takes SiReN's place in the trainer."""

    def __init__(self, ratings, settings):
        super().__init__(len(ratings.user_ids), len(ratings.item_ids), settings)
        self.signed = [mean_of_neighbours(graph) for graph in partition(ratings.edges)]
        half = settings.paper.dimension // 2  # balanced and unbalanced
        self.first = SparseSignedConv(2 * half, half, first_aggr=True)
        self.second = SparseSignedConv(half, half, first_aggr=False)

    def forward(self):
        hidden = torch.tanh(self.first(self.gnn.h0, *self.signed).float())
        return torch.tanh(self.second(hidden, *self.signed).float())


class NeuMF(nn.Module):
    """Generalised matrix factorisation beside an MLP, on log loss with 4 uniform negatives."""

    WIDTH, NEGATIVES, BATCH, EPOCHS = 64, 4, 16_384, 12

    def __init__(self, users, items):
        super().__init__()
        # A row is the GMF vector and then the MLP's input.
        self.users = nn.Embedding(users, 2 * self.WIDTH)
        self.items = nn.Embedding(items, 2 * self.WIDTH)
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.01)
        # The first layer on [user, item] is the sum of one map of each.
        self.from_user = nn.Linear(self.WIDTH, 64)
        self.from_item = nn.Linear(self.WIDTH, 64, bias=False)
        self.tower = nn.Sequential(
            nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 1)
        )
        self.gmf_weights = nn.Parameter(torch.ones(self.WIDTH))

    def sides(self):
        """Two tables for the users and two for the items: GMF's, and the MLP's first layer."""
        user_gmf, user_mlp = self.users.weight.chunk(2, dim=1)
        item_gmf, item_mlp = self.items.weight.chunk(2, dim=1)
        users = user_gmf * self.gmf_weights, self.from_user(user_mlp)
        return users, (item_gmf, self.from_item(item_mlp))

    def forward(self, user_gmf, user_mlp, item_gmf, item_mlp):
        with mixed_precision():
            deep = self.tower(user_mlp + item_mlp)
        return (user_gmf * item_gmf).sum(dim=-1) + deep[..., 0]

    def fit(self, likes, rate, regularisation):
        users, items = torch.tensor(likes.users).long(), torch.tensor(likes.items).long()
        liked = torch.zeros(len(self.users.weight), len(self.items.weight))
        liked[users, items] = 1
        per_step = self.BATCH // (1 + self.NEGATIVES)

        def losses():
            for rows in torch.randperm(len(likes)).split(per_step):
                drawn = torch.randint(liked.shape[1], (len(rows), self.NEGATIVES))
                u, i = users[rows, None], torch.cat([items[rows, None], drawn], dim=1)
                user_side, item_side = self.sides()
                vectors = [torch.embedding(table, u) for table in user_side]
                vectors += [torch.embedding(table, i) for table in item_side]
                yield binary_cross_entropy_with_logits(self(*vectors), liked[u, i])

        adam = torch.optim.Adam(self.parameters(), rate, weight_decay=regularisation, fused=True)
        steps = -(-len(likes) // per_step)
        list(optimise(adam, losses, epochs=self.EPOCHS, steps_per_epoch=steps, progress=False))
        return self

    @torch.no_grad()
    def scores(self, users):
        """[users, items]."""
        (gmf, mlp), item_side = self.sides()
        return np.stack([self(gmf[user], mlp[user], *item_side).numpy() for user in users])
