import pytest
import torch
from hypothesis import given, settings
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from siren_model.training.graph import SparseMatrix, csr_tensor
from siren_model.training.loop import seeded
from siren_model.training.paper.backbones import LRGCCF, NGCF, LightGCN
from siren_model.training.paper.pyg import geometric
from siren_model.training.paper.signed_graph import partition
from support.synthetic import any_rows, camp_rows, ratings_of

# PyG's own layers, which are the reference here, warn when they are made.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch_geometric")


@pytest.fixture
def likes():
    with seeded(0):
        yield partition(ratings_of(camp_rows(12, 10)).edges)[0]


def assert_same_values_and_gradients(actual, expected, inputs):
    assert_close(actual, expected)
    slope = torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(each, inputs, slope) for each in (actual, expected)))


def test_a_rating_at_the_threshold_is_a_dislike():
    ratings = ratings_of([("a", "x", 4), ("a", "y", 3.5), ("b", "x", 1)])
    positive, negative = partition(ratings.edges)
    assert positive.edge_index().T.tolist() == [[0, 2], [2, 0]]
    assert negative.edge_index().T.tolist() == [[0, 3], [1, 2], [3, 0], [2, 1]]


@settings(max_examples=30)
@given(any_rows())
def test_lightgcn_and_its_gradient_match_lgconv(rows):
    graph, _ = partition(ratings_of(rows).edges)
    with seeded(0):
        gnn = LightGCN(graph.nodes, 5, layers=4)
        h = [gnn.h0]
        for _ in range(4):
            h.append(geometric.LGConv()(h[-1], graph.edge_index()))
        fast = gnn(csr_tensor(graph.normalised_adjacency()))
        assert_same_values_and_gradients(fast, torch.stack(h).mean(dim=0), h[0])


def test_a_rectangular_product_has_the_gradient_of_a_dense_one(likes):
    matrix = SparseMatrix(likes.normalised_adjacency()[:5])
    h = torch.randn(likes.nodes, 3, requires_grad=True)
    assert_same_values_and_gradients(matrix @ h, torch.tensor(matrix.csr.toarray()) @ h, h)


def test_lrgccf_is_gcnconv_without_bias_or_activation(likes):
    gnn = LRGCCF(likes.nodes, 6, layers=2)
    h = [gnn.h0]
    for layer in gnn.layers:
        convolution = geometric.GCNConv(6, 6, bias=False)
        convolution.lin.weight = layer.w.weight
        h.append(convolution(h[-1], likes.edge_index()))
    fast = gnn(csr_tensor(likes.normalised_adjacency(self_loops=gnn.self_loops)))
    assert_same_values_and_gradients(fast, torch.cat(h, dim=1), list(gnn.parameters()))


def test_ngcf_follows_its_equation(likes):
    gnn = NGCF(likes.nodes, 6, layers=2)
    identity = torch.eye(likes.nodes)
    a = geometric.LGConv()(identity, likes.edge_index())
    h = [gnn.h0]
    for w1, w2 in ((layer.w1, layer.w2) for layer in gnn.layers):
        mixed = (a + identity) @ h[-1] @ w1.weight.T + ((a @ h[-1]) * h[-1]) @ w2.weight.T
        h.append(leaky_relu(mixed, 0.2))
    fast = gnn(csr_tensor(likes.normalised_adjacency(self_loops=gnn.self_loops)))
    assert_same_values_and_gradients(fast, torch.cat(h, dim=1), list(gnn.parameters()))
