import numpy as np
import pytest
import torch
from hypothesis import given
from torch.testing import assert_close

from siren_model.settings import PaperSettings, Settings
from siren_model.training.layers import Dropout
from siren_model.training.loop import seeded
from siren_model.training.paper.loss import sign_aware_bpr
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.pyg import geometric
from siren_model.training.paper.sampling import NegativeSampler, TrainingSet
from siren_model.training.paper.signed_graph import partition
from support.synthetic import any_rows, camp_rows, ratings_of

# PyG's own layers, which are the reference here, warn when they are made.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch_geometric")


def transcribed_embeddings(model, ratings):
    h = [model.gnn.h0]
    for _ in range(4):
        h.append(geometric.LGConv()(h[-1], partition(ratings.edges)[0].edge_index()))
    zp = sum(h) / len(h)
    zn = model.zn0
    for layer in (model.mlp.hidden, model.mlp.output):
        zn = torch.relu(zn @ layer.weight.T + layer.bias)
    transform, q = model.attention.transform, model.attention.q.weight[0]
    w = [torch.tanh(z @ transform.weight.T + transform.bias) @ q for z in (zp, zn)]
    alpha = torch.softmax(torch.stack(w), dim=0)
    return alpha[0, :, None] * zp + alpha[1, :, None] * zn


def transcribed_loss(z_users, z_items, batch):
    loss = 0
    for u, i, liked, row in zip(batch.users, batch.items, batch.liked, batch.rows, strict=True):
        forty = np.resize(batch.negatives[row], 40)
        z_u, z_i, z_j = z_users[u], z_items[i], z_items[forty]
        s = 1 if liked else 2
        loss -= torch.log(torch.sigmoid(s * (z_u @ z_i) - z_j @ z_u)).sum()
        loss += 0.1 * (z_u.square().sum() + z_i.square().sum() + z_j.square().sum())
    return loss


@pytest.mark.parametrize(("draws", "shared"), [(40, False), (10, True)])
def test_the_loss_and_every_gradient_match_a_transcription_of_the_equations(draws, shared):
    ratings = ratings_of(camp_rows(14, 12))
    training_set = TrainingSet(ratings.edges, draws=draws, shared=shared)
    batch = next(training_set.epoch(2, np.random.default_rng(0)))
    assert 0 < batch.liked.sum() < len(batch.liked)
    with seeded(0):
        model = SiReN(14, 12, Settings(recipe="paper")).eval()
    model.use_graph_of(ratings.edges)

    fast = sign_aware_bpr(*model().split([14, 12]), batch, PaperSettings())
    plain = transcribed_loss(*transcribed_embeddings(model, ratings).split([14, 12]), batch)

    assert_close(fast, plain, rtol=1e-5, atol=0)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (fast, plain))
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_negatives_follow_degree_to_the_three_quarters_among_unrated_items():
    degrees = np.array([1, 16, 5, 81, 3, 40])
    rows = [(user, item, 5) for item, degree in enumerate(degrees) for user in range(degree)]
    ratings = ratings_of([*rows, ("probe", 1, 1), ("probe", 5, 5)])
    probe = np.array([ratings.user_ids.index("probe")])
    drawn = NegativeSampler(ratings.edges).draw(probe, 100_000, np.random.default_rng(0))
    weights = degrees**0.75 * [1, 0, 1, 1, 1, 0]
    shares = np.bincount(drawn[0], minlength=6) / drawn.size
    assert shares == pytest.approx(weights / weights.sum(), rel=0.05)


@given(any_rows())
def test_an_epoch_has_each_rating_once_and_no_rated_item_as_a_negative(rows):
    ratings = ratings_of(rows)
    rated = set(zip(ratings.users, ratings.items, strict=True))
    seen = []
    for batch in TrainingSet(ratings.edges, draws=5, shared=True).epoch(
        3, np.random.default_rng(0)
    ):
        seen += zip(batch.users, batch.items, strict=True)
        assert np.array_equal(batch.row_users[batch.rows], batch.users)
        for user, negatives in zip(batch.row_users, batch.negatives, strict=True):
            assert all((user, j) not in rated and j < len(ratings.item_ids) for j in negatives)
    has_unrated = np.diff(ratings.offsets) < len(ratings.item_ids)
    assert sorted(seen) == sorted(pair for pair in rated if has_unrated[pair[0]])


@pytest.mark.parametrize("probability", [0.25, 0.5])
def test_dropout_drops_its_share_in_every_column_and_keeps_the_mean(probability):
    with seeded(0):
        dropped = Dropout(probability)(torch.ones(20_000, 8))
    assert (dropped == 0).float().mean(dim=0).numpy() == pytest.approx(probability, abs=0.02)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
