"""With no GPU, the meta device stands in: it too refuses a tensor that was left on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from siren_model.errors import InputError
from siren_model.settings import Settings
from siren_model.training import ranks
from siren_model.training.live.order import batches as order_batches
from siren_model.training.live.order.model import OrderModel
from siren_model.training.live.taste.batches import Batches
from siren_model.training.live.taste.model import TasteModel
from siren_model.training.paper.loss import sign_aware_bpr
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.sampling import TrainingSet
from support.synthetic import camp_rows, ratings_of

CAMPS = ratings_of(camp_rows())
ELSEWHERE = torch.device("cuda" if torch.cuda.is_available() else "meta")


@pytest.mark.parametrize("hops", [1, 2])
def test_a_step_of_taste_stays_on_the_models_device(hops):
    settings = Settings().with_options([f"live.hops={hops}"])
    model = TasteModel(torch.randn(40, 8), settings, CAMPS.vocabulary)
    model.to(ELSEWHERE).use_graph_of(CAMPS.edges)
    batches = Batches(CAMPS.edges, CAMPS.vocabulary, np.random.default_rng(0))
    model.loss(next(batches.epoch())).backward()
    assert {each.grad.device.type for each in model.parameters()} == {ELSEWHERE.type}


def test_a_step_of_order_stays_on_the_models_device():
    edges = replace(CAMPS.edges, times=np.arange(len(CAMPS.edges), dtype=float))
    words = csr_array(np.eye(40, 5, dtype=np.float32))
    model = OrderModel(words, 8, len(CAMPS.vocabulary.names), dropout=0.5).to(ELSEWHERE)
    batches = order_batches.Batches(order_batches.Sequences(edges), edges, np.random.default_rng(0))
    model.loss(next(batches.epoch())).backward()
    assert {each.grad.device.type for each in model.parameters()} == {ELSEWHERE.type}


def test_a_paper_step_stays_on_the_models_device():
    settings = Settings(recipe="paper")
    model = SiReN(60, 40, settings)
    model.use_graph_of(CAMPS.edges)
    batch = next(TrainingSet(CAMPS.edges, draws=4, shared=True).epoch(2, np.random.default_rng(0)))
    sign_aware_bpr(*model.to(ELSEWHERE)().split([60, 40]), batch, settings.paper).backward()
    assert {each.grad.device.type for each in model.parameters()} == {ELSEWHERE.type}


@pytest.fixture
def one_gpu(monkeypatch):
    """One that torch finds, but was not built for."""

    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    ranks.device.cache_clear()
    yield
    ranks.device.cache_clear()


def test_a_gpu_that_torch_cannot_use_gives_way_to_the_cpu(one_gpu, capsys):
    assert ranks.device().type == "cpu"
    assert "no kernel image" in capsys.readouterr().err


def test_more_ranks_than_gpus_is_refused_with_the_remedy(one_gpu, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(InputError, match="nproc-per-node"):
        ranks.device()
